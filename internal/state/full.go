package state

import "errors"

// ErrFull is matched by the error of each write that found no room. Reads go
// on, and writes succeed again once there is room.
var ErrFull = errors.New("no room for the state store")
