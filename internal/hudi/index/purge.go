package index

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/skep-lake/skep/internal/hudi"
)

// keepDead is how long a large index holds the keys of deleted rows, since it is written anew to be rid of them.
const keepDead = 24 * time.Hour

func (x *Index) noteDead() {
	if x.deadSince.IsZero() {
		x.deadSince = time.Now()
	}
}

// dropDead merges all runs of a settled index, if they are small or have had dead keys for long enough.
func (x *Index) dropDead(ctx context.Context, patience time.Duration) error {
	isLarge := slices.ContainsFunc(x.runs, func(r *run) bool { return r.Size > maxInline })
	if x.deadSince.IsZero() || isLarge && time.Since(x.deadSince).Abs() < patience {
		return nil
	}
	err := x.loadAndMerge(ctx, 0)
	if err == nil {
		x.deadSince = time.Time{}
	}
	return err
}

// Purge leaves no key in the stored index that the table's latest slices lack. A later Advance starts from that.
func (x *Index) Purge(ctx context.Context, now *hudi.Table) error {
	x.Close()
	defer x.Close()
	err := x.Advance(ctx, now)
	if err == nil && len(x.groups) > 0 {
		err = x.save(ctx, 0)
	}
	if isUseless := err == nil && len(x.groups) == 0 || errors.Is(err, ErrUnusable); !isUseless {
		return err
	}
	names, err := x.list(ctx) // not the folder, to which a writer may be adding
	if err != nil {
		return err
	}
	return x.remove(ctx, names)
}
