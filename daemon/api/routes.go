package api

import (
	"bytes"
	"embed"
	"encoding/json"
	"errors"
	"io"
	"io/fs"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"lancekeeper/events"
	"lancekeeper/internal/advise"
	"lancekeeper/policy"
)

//go:embed page
var page embed.FS

const (
	prefix = "/api/v1/"
	// mostNamed bounds the answer of the health probe.
	mostNamed = 100
	// MostRuns bounds one answer of history.
	MostRuns = 10_000
)

func (s *Server) routes(metrics http.Handler) http.Handler {
	mux := http.NewServeMux()
	files, _ := fs.Sub(page, "page")
	mux.Handle("GET /{$}", http.FileServerFS(files))
	mux.Handle("GET /assets/{file}", http.StripPrefix("/assets", http.FileServerFS(files)))
	mux.HandleFunc("GET /healthz", s.health)
	mux.HandleFunc("GET /readyz", func(w http.ResponseWriter, _ *http.Request) {
		ready := s.daemon.Ready()
		answer(w, probeStatus(ready), map[string]bool{"ready": ready})
	})
	mux.Handle("GET /metrics", s.private(metrics))

	route := func(method, name string, status int, handle func(*http.Request) (any, error), parameters ...string) {
		mux.Handle(method+" "+prefix+name, s.private(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			if err := checkParameters(r, parameters); err != nil {
				refuse(w, err)
				return
			}
			r.Body = http.MaxBytesReader(w, r.Body, events.MaxSize)
			body, err := handle(r)
			if err != nil {
				refuse(w, err)
				return
			}
			answer(w, status, body)
		})))
	}
	route(http.MethodGet, "tables", http.StatusOK, s.tables, "state", "search", "sort", "offset", "limit")
	route(http.MethodGet, "table", http.StatusOK, s.table, "uri")
	route(http.MethodGet, "advice", http.StatusOK, s.advice, "uri")
	route(http.MethodGet, "history", http.StatusOK, s.history, "uri", "limit")
	route(http.MethodPost, "pause", http.StatusOK, func(r *http.Request) (any, error) { return s.pause(r, true) })
	route(http.MethodPost, "resume", http.StatusOK, func(r *http.Request) (any, error) { return s.pause(r, false) })
	route(http.MethodPost, "run", http.StatusAccepted, s.run)
	route(http.MethodPost, "verify", http.StatusAccepted, s.verify)
	route(http.MethodPost, "cancel", http.StatusAccepted, s.cancel)
	route(http.MethodPost, "commits", http.StatusAccepted, s.commit)
	return mux
}

// checkParameters keeps a mistyped request for one table from applying to all.
func checkParameters(r *http.Request, known []string) error {
	query, err := url.ParseQuery(r.URL.RawQuery)
	if err != nil {
		return Errorf(http.StatusBadRequest, "the query is malformed (%v); percent-encode its values", err)
	}
	for name := range query {
		if len(known) == 0 {
			return Errorf(http.StatusBadRequest, `this route takes a JSON body, such as {"uri": "/path/to/table.lance"}, and no query`)
		} else if !slices.Contains(known, name) {
			return Errorf(http.StatusBadRequest, "unknown parameter %q; choose from %v", name, known)
		}
	}
	return nil
}

func answer(w http.ResponseWriter, status int, body any) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	_ = json.NewEncoder(w).Encode(body) // the caller has gone
}

func refuse(w http.ResponseWriter, err error) {
	refusal, ok := errors.AsType[*Error](err)
	if !ok {
		refusal = &Error{http.StatusInternalServerError, err.Error()}
	}
	answer(w, refusal.Status, refusal)
}

func probeStatus(good bool) int {
	if good {
		return http.StatusOK
	}
	return http.StatusServiceUnavailable
}

// health names tables only to a caller who could list them anyway.
func (s *Server) health(w http.ResponseWriter, r *http.Request) {
	status := s.daemon.Status(r.Context(), Filter{Limit: mostNamed})
	bad := status.Counts[Held] + status.Counts[Unhealthy]
	healthy := bad == 0 && len(status.Problems) == 0
	body := map[string]any{"healthy": healthy, "unhealthy_tables": bad}
	if !healthy && s.authorized(r) {
		named := map[string][]string{}
		for _, t := range status.Tables[:min(bad, mostNamed)] {
			named[t.URI] = t.Problems
		}
		body["tables"] = named
		body["problems"] = append([]string{}, status.Problems...)
	}
	answer(w, probeStatus(healthy), body)
}

func number(r *http.Request, name string, usual int) (int, error) {
	text := r.URL.Query().Get(name)
	if text == "" {
		return usual, nil
	}
	n, err := strconv.Atoi(text)
	if err != nil || n < 0 {
		return 0, Errorf(http.StatusBadRequest, "%s must be a whole number, zero or more", name)
	}
	return n, nil
}

func (s *Server) tables(r *http.Request) (_ any, err error) {
	f := Filter{State: State(r.URL.Query().Get("state")), Search: r.URL.Query().Get("search")}
	if f.State != "" && !slices.Contains(States, f.State) {
		return nil, Errorf(http.StatusBadRequest, "unknown state %q; choose from %v", f.State, States)
	}
	f.Sort = r.URL.Query().Get("sort")
	if f.Sort != "" && !slices.Contains(Sorts, strings.TrimPrefix(f.Sort, "-")) {
		return nil, Errorf(http.StatusBadRequest, "unknown sort %q; choose from %v", f.Sort, Sorts)
	}
	f.Offset, err = number(r, "offset", 0)
	if err != nil {
		return nil, err
	}
	f.Limit, err = number(r, "limit", 100)
	if err != nil {
		return nil, err
	}
	return s.daemon.Status(r.Context(), f), nil
}

func (s *Server) table(r *http.Request) (any, error) {
	return s.daemon.Detail(r.Context(), r.URL.Query().Get("uri"))
}

func (s *Server) advice(r *http.Request) (any, error) {
	advice, err := s.daemon.Advice(r.Context(), r.URL.Query().Get("uri"))
	return map[string]any{"advice": append([]advise.Advice{}, advice...)}, err
}

func (s *Server) verify(r *http.Request) (any, error) {
	uri, _, err := readRequest(r, "uri")
	if err != nil {
		return nil, err
	}
	return struct{}{}, s.daemon.Verify(uri)
}

func (s *Server) history(r *http.Request) (any, error) {
	limit, err := number(r, "limit", 50)
	if err != nil {
		return nil, err
	}
	runs, err := s.daemon.History(r.Context(), r.URL.Query().Get("uri"), min(limit, MostRuns))
	slices.Reverse(runs)
	return map[string]any{"runs": runs}, err
}

func readBody(r *http.Request) ([]byte, error) {
	body, err := io.ReadAll(r.Body)
	if tooLarge, ok := errors.AsType[*http.MaxBytesError](err); ok {
		return nil, Errorf(http.StatusRequestEntityTooLarge, "the body is over %d bytes; send the table's uri, not its data",
			tooLarge.Limit)
	}
	if err != nil {
		return nil, Errorf(http.StatusBadRequest, "the body could not be read: %v", err)
	}
	return body, nil
}

// readRequest reads the body of a POST, which may have only the given fields.
func readRequest(r *http.Request, known ...string) (uri, action string, err error) {
	body, err := readBody(r)
	if err != nil || len(bytes.TrimSpace(body)) == 0 {
		return "", "", err
	}
	var fields map[string]string
	if err := json.Unmarshal(body, &fields); err != nil {
		return "", "", Errorf(http.StatusBadRequest, `the body is not a JSON object of strings; send {"uri": "/path/to/table.lance"}`)
	}
	for name, value := range fields {
		if !slices.Contains(known, name) {
			return "", "", Errorf(http.StatusBadRequest, `unknown field %q; send {"uri": "/path/to/table.lance"}`, name)
		} else if value == "" {
			return "", "", Errorf(http.StatusBadRequest, "%s is empty; give a value or leave the field out", name)
		}
	}
	return fields["uri"], fields["action"], nil
}

func (s *Server) pause(r *http.Request, paused bool) (any, error) {
	uri, _, err := readRequest(r, "uri")
	if err != nil {
		return nil, err
	}
	return s.daemon.SetPaused(r.Context(), uri, paused)
}

func (s *Server) run(r *http.Request) (any, error) {
	uri, name, err := readRequest(r, "uri", "action")
	if err != nil {
		return nil, err
	}
	var action policy.Action
	if name != "" {
		action, err = policy.ParseAction(name)
		if err != nil {
			return nil, Errorf(http.StatusBadRequest, "%v", err)
		}
	}
	return struct{}{}, s.daemon.RunNow(r.Context(), uri, action)
}

func (s *Server) cancel(r *http.Request) (any, error) {
	uri, _, err := readRequest(r, "uri")
	if err != nil {
		return nil, err
	}
	return struct{}{}, s.daemon.Cancel(uri)
}

func (s *Server) commit(r *http.Request) (any, error) {
	body, err := readBody(r)
	if err != nil {
		return nil, err
	}
	return struct{}{}, s.daemon.Commit(body)
}
