package matrix

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"
)

// These steps are for the harness. All others go to the client.
const (
	// opPause waits until the daemon has seen the latest commit and done what its policy then wants.
	opPause = "pause"
	// opNudge sends the run request, which passes over cooldowns, and does not wait for the work.
	opNudge = "nudge"
	// opRound is a pause, the run request, and the wait for its work.
	opRound = "round"
	// opCurrent checks that the daemon has left no row unindexed.
	opCurrent = "current"
)

type row struct {
	ID     int    `json:"id"`
	Stamp  int    `json:"stamp"`
	Tag    string `json:"tag"`
	Text   string `json:"text"`
	Vector []int  `json:"vector"`
}

type step struct {
	Op string `json:"op"`
	// Dir is the database, whose one table is called t.
	Dir string `json:"dir"`
	// Fresh asks on a handle that is opened for this step, as another process would.
	Fresh  bool   `json:"fresh,omitempty"`
	Rows   []row  `json:"rows,omitempty"`
	Where  string `json:"where,omitempty"`
	Text   string `json:"text,omitempty"`
	Vector []int  `json:"vector,omitempty"`
	// finds is set where an empty answer would show that the step tests nothing.
	finds bool
}

func (s step) String() string {
	text := strings.Join(strings.Fields(fmt.Sprintf("%s %s %.40s", s.Op, s.Where, s.Text)), " ")
	if s.Fresh {
		text += " (new handle)"
	}
	return text
}

// script collects the steps of a workload. The same seed gives the same steps.
type script struct {
	steps  []step
	random *rand.Rand
	words  []string
	nextID int
	stamp  int
}

func newScript(t *testing.T) *script {
	random := rand.New(rand.NewPCG(*seed, 0))
	return &script{random: random, words: englishWords(t, random, 2000)}
}

func (s *script) do(next step) {
	s.steps = append(s.steps, next)
}

func (s *script) pick(words []string) string {
	return words[s.random.IntN(len(words))]
}

func (s *script) phrase(length int) string {
	var words []string
	for range length {
		words = append(words, s.pick(s.words))
	}
	return strings.Join(words, " ")
}

// vector has whole numbers, so that distances are exact in any order of addition.
func (s *script) vector() []int {
	return []int{s.random.IntN(2000), s.random.IntN(2000), s.random.IntN(2000), s.random.IntN(2000)}
}

func (s *script) row(id int) row {
	s.stamp++
	text := s.pick(stopWords) + " " + s.phrase(4)
	if s.random.IntN(4) == 0 {
		text += " " + s.pick(restemmed)
	}
	return row{ID: id, Stamp: s.stamp, Tag: fmt.Sprint("tag", s.random.IntN(8)), Text: text, Vector: s.vector()}
}

func (s *script) newRows(count int) []row {
	var rows []row
	for range count {
		rows = append(rows, s.row(s.nextID))
		s.nextID++
	}
	return rows
}

func (s *script) add(times, rows int) {
	for range times {
		s.do(step{Op: "add", Rows: s.newRows(rows)})
	}
}

// upsert changes rows of every age, brings some deleted ones back, and adds a few.
func (s *script) upsert() {
	var rows []row
	for _, id := range s.random.Perm(s.nextID)[:60] {
		rows = append(rows, s.row(id))
	}
	s.do(step{Op: "upsert", Rows: append(rows, s.newRows(10)...)})
}

func (s *script) someIDs(count int) string {
	first := s.random.IntN(s.nextID - count)
	return fmt.Sprintf("id >= %d AND id < %d", first, first+count)
}

// churn makes every kind of change to existing rows.
func (s *script) churn() {
	s.upsert()
	s.do(step{Op: "update", Where: s.someIDs(50), Text: "changed"})
	s.do(step{Op: "delete", Where: s.someIDs(200)})
}

// ask puts every kind of question. Text searches ask for all hits, since scores
// depend on which rows are indexed. Vector searches probe all partitions and refine.
func (s *script) ask(fresh bool) {
	questions := []step{
		{Op: "scan"},
		{Op: "count", Where: "id >= 0"},
		{Op: "filter", Where: s.someIDs(900)},
		{Op: "filter", Where: "tag IN ('tag3', 'changed')"},
		{Op: "filter", Where: fmt.Sprintf("stamp > %d", s.random.IntN(s.stamp/2))},
		{Op: "match", Text: strings.Join(restemmed[:3], " ")},
		{Op: "match", Text: strings.Join(restemmed[3:], " ")},
		{Op: "match", Text: strings.Join(stopWords[:4], " ") + " " + s.phrase(10)},
		{Op: "match", Text: strings.Join(stopWords[4:], " ") + " " + s.phrase(10)},
		{Op: "match", Text: s.phrase(60)},
		{Op: "nearest", Vector: s.vector()},
		{Op: "nearest", Vector: s.vector(), Where: "tag = 'tag5'"},
	}
	for _, question := range questions {
		question.Fresh = fresh
		question.finds = true
		s.do(question)
	}
}
