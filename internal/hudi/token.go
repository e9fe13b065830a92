package hudi

import (
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
)

// Our write tokens are "0-<run>-<origin>".
const (
	tokenFormat = "0-%d-%d"
	// firstRun is above any stage or parallelism, which Java puts in that place.
	firstRun = 1 << 20
)

// Origin says who gave the rows of a file their record keys.
type Origin int

// The origins.
const (
	// OwnKeys are sure to spell the rows' key fields.
	OwnKeys Origin = iota
	// MixedKeys need not: Spark can update a key field and leave the row its old record key.
	MixedKeys
)

// Run tells one run of an instant from all others.
type Run int

// NewRun returns a random one.
func NewRun() Run { return Run(firstRun + rand.IntN(math.MaxInt32-firstRun)) }

// Token returns the write token of the run's files.
func (r Run) Token(origin Origin) string { return fmt.Sprintf(tokenFormat, r, origin) }

func (f File) parseToken() (origin Origin, isOwn bool) {
	var run Run
	_, err := fmt.Sscanf(f.WriteToken, tokenFormat, &run, &origin)
	return origin, err == nil && run >= firstRun
}

// HasOwnToken is false for Java's files, whose names a second run of a plan may repeat.
func (f File) HasOwnToken() bool {
	_, isOwn := f.parseToken()
	return isOwn
}

// HasOwnKeys reports whether the file is ours, and of the origin OwnKeys.
func (f File) HasOwnKeys() bool {
	origin, isOwn := f.parseToken()
	return isOwn && origin == OwnKeys
}

// HasOwnKeys reports whether all of the slice's files have.
func (s FileSlice) HasOwnKeys() bool {
	return (s.Base == nil || s.Base.HasOwnKeys()) && !slices.ContainsFunc(s.Logs, func(log File) bool { return !log.HasOwnKeys() })
}
