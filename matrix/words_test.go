package matrix

import (
	"math/rand/v2"
	"os"
	"regexp"
	"testing"
)

const wordList = "/usr/share/dict/words"

// restemmed are words that the English stemmers before and after Lance 11 treat differently, or their near kin.
var restemmed = []string{"international", "evening", "organization", "university", "emergency", "internal", "added", "biologist"}

// stopWords are on some release's list of stop words. The lists differ.
var stopWords = []string{"the", "with", "into", "about", "because", "between", "very", "what"}

// englishWords draws from the system's word list.
func englishWords(t *testing.T, random *rand.Rand, count int) []string {
	text, err := os.ReadFile(wordList)
	if os.IsNotExist(err) && os.Getenv("CI") == "" && !*all {
		t.Skip("needs " + wordList + ", which is Debian's wamerican")
	}
	if err != nil {
		t.Fatalf("%v; install Debian's wamerican", err)
	}
	words := regexp.MustCompile(`(?m)^[a-z]{3,}$`).FindAllString(string(text), -1)
	random.Shuffle(len(words), func(i, j int) {
		words[i], words[j] = words[j], words[i]
	})
	return words[:count]
}
