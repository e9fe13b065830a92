package hivesync

import (
	"slices"
	"strings"

	"github.com/skep-lake/skep/catalog"
	"github.com/skep-lake/skep/internal/hudi"
	"github.com/skep-lake/skep/internal/options"
)

const (
	paramLastCommit     = catalog.ParamSyncedCommit
	paramLastCompletion = "last_commit_completion_time_sync"
	paramPending        = "skep.sync.pending"
)

// A checkpoint says how much of a timeline an entry's partitions reflect.
type checkpoint struct {
	// commit and completion are the greatest start and completion times, as Hudi's own sync keeps them.
	commit, completion string
	// pending lists the earlier instants that had not completed. Completion times alone would miss
	// one that is archived before the next sync, and until table version 8 they are only file times.
	pending string
}

// checkpointOf takes nil for a missing entry.
func checkpointOf(entry *catalog.Table) checkpoint {
	if entry == nil {
		return checkpoint{}
	}
	return checkpoint{entry.Parameters[paramLastCommit], entry.Parameters[paramLastCompletion], entry.Parameters[paramPending]}
}

func checkpointAt(t *hudi.Table) checkpoint {
	var at checkpoint
	for _, commit := range t.Timeline.Commits() {
		at.commit, at.completion = commit.Time, max(at.completion, t.Config.CompletionTime(commit))
	}
	var pending []string
	for _, i := range t.Timeline.Pending() {
		if i.Time < at.commit && affectsPartitions(i) {
			pending = append(pending, i.Time)
		}
	}
	at.pending = strings.Join(pending, ",")
	return at
}

func affectsPartitions(i hudi.Instant) bool { return i.Action.Writes() || i.Action == hudi.ActionClean }

func (c checkpoint) recordIn(entry *catalog.Table) {
	setParameter(entry, paramLastCommit, c.commit)
	setParameter(entry, paramLastCompletion, c.completion)
	setParameter(entry, paramPending, c.pending)
}

func setParameter(entry *catalog.Table, key, value string) {
	if entry.Parameters[key] = value; value == "" {
		delete(entry.Parameters, key)
	}
}

// reaches reports whether the active timeline holds all that has happened since the checkpoint.
// It does not after archiving, a restore, or a new table in the old one's place.
func (c checkpoint) reaches(t *hudi.Table) bool {
	if last, found := t.Timeline.Find(c.commit); !found || !last.IsCommit() || t.Timeline.Precedes(c.commit) {
		return false
	}
	return !slices.ContainsFunc(options.Split(c.pending), func(time string) bool {
		_, active := t.Timeline.Find(time)
		return !active && t.Timeline.Precedes(time)
	})
}

// knowsCompletion is false if the table's files were copied, or the time is in another zone.
func (c checkpoint) knowsCompletion(t *hudi.Table) bool {
	return slices.ContainsFunc(t.Timeline.Commits(), func(i hudi.Instant) bool { return t.Config.CompletionTime(i) == c.completion })
}

// unsynced returns the commits and cleans that the checkpoint may not reflect.
func (c checkpoint) unsynced(t *hudi.Table) []hudi.Instant {
	pending, trusted := options.Split(c.pending), c.knowsCompletion(t)
	return t.Timeline.Filter(func(i hudi.Instant) bool {
		return i.State == hudi.Completed && affectsPartitions(i) &&
			(!trusted || i.Time > c.commit || t.Config.CompletionTime(i) > c.completion || slices.Contains(pending, i.Time))
	})
}
