// Package retention bounds a table's history. Cleaning deletes the file slices that no retained commit
// needs, and archiving moves old instants off the active timeline.
//
// Both run under the table lock, and leave a table that reads the same wherever they are cut short.
package retention

import (
	"slices"
	"time"

	"github.com/skep-lake/skep/internal/hudi"
)

// Hudi's cleaning policies.
const (
	KeepCommits  = "KEEP_LATEST_COMMITS"
	KeepHours    = "KEEP_LATEST_BY_HOURS"
	KeepVersions = "KEEP_LATEST_FILE_VERSIONS"
)

// Rule says how much history stays.
type Rule struct {
	// Policy is "" if nothing is cleaned. Count is its commits, hours or versions.
	Policy string
	Count  int
	// An active timeline of more than MaxCommits is cut to MinCommits.
	MinCommits, MaxCommits int
	// Counted commits stay on it in any case.
	Counted int
}

// settled returns the commits that no pending write can still come before or depend on.
func settled(t *hudi.Timeline) []hudi.Instant {
	commits := t.Commits()
	for _, pending := range t.Pending() {
		if pending.Action.Writes() {
			// The last commit before it is what it began from, and keeps it from passing for archived.
			return commits[:max(0, countBefore(commits, pending.Time)-1)]
		}
	}
	return commits
}

func countBefore(instants []hudi.Instant, time string) int {
	if n := slices.IndexFunc(instants, func(i hudi.Instant) bool { return i.Time >= time }); n >= 0 {
		return n
	}
	return len(instants)
}

// expired returns the commits whose predecessors' files may go. The table as of the last of them stays
// readable, for the queries that began before the first retained commit.
func (r Rule) expired(t *hudi.Table) []hudi.Instant {
	commits := t.Timeline.Commits()
	n := len(commits)
	switch r.Policy {
	case KeepCommits:
		n -= r.Count
	case KeepHours:
		n = min(n-1, countBefore(commits, t.Config.FormatTime(time.Now().Add(-time.Duration(r.Count)*time.Hour))))
	}
	return commits[:max(0, min(n, len(settled(t.Timeline))))]
}

// IsDue reports whether a clean and an archiving are worth their requests. It makes none.
func (r Rule) IsDue(t *hudi.Table) bool {
	if len(r.archivable(t)) > 0 {
		return true
	}
	if r.Policy == "" {
		return false
	}
	if len(pendingCleans(t)) > 0 {
		return true
	}
	// One clean serves several commits, at the price of a sixth more history.
	every, waiting := 1, len(r.expired(t))
	if r.Policy == KeepCommits {
		every = max(1, r.Count/6)
	}
	if last, found := lastClean(t); found && waiting > 0 {
		commits := t.Timeline.Commits()
		waiting = len(commits) - countBefore(commits, last.Time)
	}
	return waiting > 0 && waiting%every == 0
}

func pendingCleans(t *hudi.Table) []hudi.Instant {
	return t.Timeline.Filter(func(i hudi.Instant) bool { return i.Action == hudi.ActionClean && i.State != hudi.Completed })
}

func lastClean(t *hudi.Table) (hudi.Instant, bool) {
	for _, i := range slices.Backward(t.Timeline.Instants) {
		if i.Action == hudi.ActionClean && i.State == hudi.Completed {
			return i, true
		}
	}
	return hudi.Instant{}, false
}

func savepoints(t *hudi.Table) []hudi.Instant {
	return t.Timeline.Filter(func(i hudi.Instant) bool { return i.Action == hudi.ActionSavepoint })
}
