package engine

import (
	"encoding/json"
	"errors"
	"strings"
)

const obstacleError = "IndexInTheWay: "

// Obstacle is an index that could not follow the rows of a compaction.
type Obstacle struct {
	Index string
	Why   string
}

// AsObstacle reports whether Compact refused for the sake of an index. It has then written nothing.
func AsObstacle(err error) (Obstacle, bool) {
	failed, _ := errors.AsType[jobError](err)
	text, found := strings.CutPrefix(string(failed), obstacleError)
	if !found {
		return Obstacle{}, false
	}
	// The text is the name in JSON, and then the cause.
	var obstacle Obstacle
	decoder := json.NewDecoder(strings.NewReader(text))
	if decoder.Decode(&obstacle.Index) != nil {
		return Obstacle{}, false
	}
	obstacle.Why = strings.TrimSpace(text[decoder.InputOffset():])
	return obstacle, true
}
