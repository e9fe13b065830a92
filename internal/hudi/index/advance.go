package index

import (
	"context"

	"github.com/cespare/xxhash/v2"

	"github.com/skep-lake/skep/internal/hudi"
	"github.com/skep-lake/skep/internal/hudi/commit"
)

// extraCounted, in a commit, is the commit's own time. See Vouch.
const extraCounted = "skep.keys.counted"

// Vouch notes in the body of a commit that its statistics count each key that it adds or removes, so
// that the index of a group which it only updates stays good. Those of other engines do not: Flink
// counts all that it logs as updates.
func Vouch(body *hudi.CommitMetadata, time string) { body.Extra[extraCounted] = time }

// Advance makes the index true of the table as it is now. It goes on from what it holds, or else from
// what is stored, or else is empty.
func (x *Index) Advance(ctx context.Context, now *hudi.Table) error {
	current, err := x.catchUp(ctx, now)
	if err == nil && !current && x.load(ctx, now) {
		current, err = x.catchUp(ctx, now)
	}
	if err != nil {
		return err
	}
	if x.seen = now.Timeline; !current {
		x.Reset()
	}
	return nil
}

// catchUp forgets the groups whose keys may have changed, and reports whether it can tell which they are.
func (x *Index) catchUp(ctx context.Context, now *hudi.Table) (bool, error) {
	if x.seen == nil {
		return false, nil
	}
	changes, ok, err := commit.ChangesSince(ctx, x.seen, now)
	for i := 0; ok && i < len(changes); i++ {
		x.apply(changes[i])
	}
	return ok, err
}

func (x *Index) apply(change commit.Change) {
	body := change.Body
	counted := body.Extra[extraCounted] == change.Time
	for partition, stats := range body.WriteStats {
		for _, stat := range stats {
			id := hudi.GroupID{Partition: hudi.PartitionDir(partition), FileID: stat.FileID}
			switch g := x.groups[id]; {
			case g != nil && counted && stat.NumInserts == 0 && stat.NumDeletes == 0:
			case g != nil && body.Operation == hudi.OpCompact && !g.HasDeleted:
			default:
				x.Forget(id)
			}
		}
	}
	for partition, ids := range body.Replaced {
		for _, id := range ids {
			x.drop(hudi.GroupID{Partition: hudi.PartitionDir(partition), FileID: id})
		}
	}
}

// Committed says that a commit which began on the table as of Advance has completed, and that each group
// which it wrote to has been updated or forgotten.
func (x *Index) Committed(own hudi.Instant, body *hudi.CommitMetadata) {
	x.seen, x.anchor = commit.With(x.seen, own), anchor{own.Time, digest(body)}
	x.unsaved++
}

// anchor ties an index to its table by one commit, which the random names of its files tell from one of
// the same time in another table.
type anchor struct {
	Time   string
	Digest uint64
}

func (a anchor) isIn(ctx context.Context, table *hudi.Table) bool {
	instant, _ := table.Timeline.Find(a.Time)
	if !instant.IsCommit() {
		return false
	}
	body, err := table.Commit(ctx, instant)
	return err == nil && digest(body) == a.Digest
}

func digest(body *hudi.CommitMetadata) (sum uint64) {
	for _, stats := range body.WriteStats {
		for _, stat := range stats {
			sum += xxhash.Sum64String(stat.Path)
		}
	}
	return sum
}
