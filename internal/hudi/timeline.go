package hudi

import (
	"cmp"
	"slices"

	"github.com/skep-lake/skep/internal/options"
	"github.com/skep-lake/skep/internal/storage"
)

// Timeline is the active instants of a table.
type Timeline struct {
	// Instants are in order of their times.
	Instants []Instant

	// start is the first commit after which archiving has left no gap, or "" without commits.
	start string
	// undone has the entries of PropUndone.
	undone map[string]bool
}

func newTimeline(config *Config, entries []storage.Entry) *Timeline {
	var states []Instant
	for _, entry := range entries {
		if i, ok := ParseInstant(entry.Name); ok && !entry.IsDir {
			i.ModTime = entry.ModTime
			states = append(states, i)
		}
	}
	t := &Timeline{Instants: furthest(states), undone: map[string]bool{}}
	for _, entry := range options.Split(config.Properties[PropUndone]) {
		t.undone[entry] = true
	}
	for _, i := range t.Commits() {
		// Archiving may go on past a savepointed commit.
		if t.start = i.Time; !t.IsSavepoint(i.Time) {
			break
		}
	}
	return t
}

// family is the same for all states of an instant, and tells a savepoint from the commit whose time it has.
func family(i Instant) Action {
	if i.Action.Writes() {
		return ""
	}
	return i.Action
}

func compareInstants(a, b Instant) int {
	return cmp.Or(cmp.Compare(a.Time, b.Time), cmp.Compare(family(a), family(b)))
}

// furthest sorts the states of instants and keeps the furthest of each.
func furthest(states []Instant) []Instant {
	slices.SortStableFunc(states, func(a, b Instant) int { return cmp.Or(compareInstants(a, b), cmp.Compare(a.State, b.State)) })
	instants := states[:0]
	for _, i := range states {
		if last := len(instants) - 1; last >= 0 && compareInstants(instants[last], i) == 0 {
			i.RequestedAs = instants[last].RequestedAs
			instants = instants[:last]
		}
		instants = append(instants, i)
	}
	return instants
}

func find(instants []Instant, time string) (Instant, bool) {
	at, found := slices.BinarySearchFunc(instants, time, func(i Instant, time string) int { return cmp.Compare(i.Time, time) })
	if !found {
		return Instant{}, false
	}
	return instants[at], true
}

// Find returns the instant of a time; of a commit and its savepoint, the commit.
func (t *Timeline) Find(time string) (Instant, bool) { return find(t.Instants, time) }

// Filter returns the instants that keep accepts, in order.
func (t *Timeline) Filter(keep func(Instant) bool) []Instant {
	var kept []Instant
	for _, i := range t.Instants {
		if keep(i) {
			kept = append(kept, i)
		}
	}
	return kept
}

// Commits returns the completed writes: commits, deltacommits and replacecommits.
func (t *Timeline) Commits() []Instant { return t.Filter(Instant.IsCommit) }

// Pending returns the instants that have not completed.
func (t *Timeline) Pending() []Instant {
	return t.Filter(func(i Instant) bool { return i.State != Completed })
}

// LastCommit returns the completed write with the greatest time.
func (t *Timeline) LastCommit() (Instant, bool) {
	for _, i := range slices.Backward(t.Instants) {
		if i.IsCommit() {
			return i, true
		}
	}
	return Instant{}, false
}

// IsSavepoint reports whether the commit of a time has a savepoint.
func (t *Timeline) IsSavepoint(time string) bool {
	_, found := slices.BinarySearchFunc(t.Instants, Instant{Time: time, Action: ActionSavepoint}, compareInstants)
	return found
}

// Precedes reports whether a time is before the active timeline, so that its instant may be archived.
func (t *Timeline) Precedes(time string) bool { return time < t.start }

// IsCommitted reports whether files written at a time count: its write completed, or it precedes the
// active timeline and is not known to have been rolled back.
func (t *Timeline) IsCommitted(time string) bool {
	if i, found := t.Find(time); found && i.Action.Writes() {
		return i.State == Completed
	}
	return t.Precedes(time) && !t.undone[time]
}
