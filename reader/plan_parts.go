package reader

import (
	"context"
	"slices"
	"strings"

	"github.com/skep-lake/skep/internal/hudi"
)

// sampleSize is how many partitions a query with a limit tries before it lists them all.
const sampleSize = 8

// groupSet says of a file group whether it belongs.
type groupSet func(hudi.GroupID) bool

// A part lists the partitions that a plan is about. The view is being loaded meanwhile.
type part func(ctx context.Context, table *hudi.Table, view func() (*hudi.View, error), prune pruner) ([]hudi.Partition, groupSet, error)

// everywhere is all the partitions that the filter leaves.
func everywhere(ctx context.Context, table *hudi.Table, view func() (*hudi.View, error), prune pruner) ([]hudi.Partition, groupSet, error) {
	listed, err := prune.walk(ctx, table)
	if err != nil {
		return nil, nil, err
	}
	v, err := view()
	if err != nil {
		return nil, nil, err
	}
	roots := prune.roots()
	listed, err = v.WithVanished(ctx, listed, func(dir string) bool {
		isBelow := func(root string) bool { return root == "" || root == dir || strings.HasPrefix(dir, root+"/") }
		return slices.ContainsFunc(roots, isBelow) && prune.mayHold(dir)
	})
	return listed, func(g hudi.GroupID) bool { return prune.mayHold(g.Partition) }, err
}

// planInParts plans a snapshot or a range. With a limit it begins with some partitions of the last
// commit, which take no listing of the others to find.
func (p *planner) planInParts(ctx context.Context, emit func(*Plan) bool) error {
	var sample []string
	inSample := func(g hudi.GroupID) bool { return slices.Contains(sample, g.Partition) }
	first, err := p.planOnce(ctx, func(ctx context.Context, table *hudi.Table, view func() (*hudi.View, error), prune pruner) ([]hudi.Partition, groupSet, error) {
		if sample = nil; p.Limit > 0 && len(prune.fields) > 0 && slices.Contains(prune.roots(), "") {
			v, err := view()
			if err != nil {
				return nil, nil, err
			}
			sample = slices.DeleteFunc(v.WrittenPartitions(), func(dir string) bool { return !prune.mayHold(dir) })
		}
		if sample = sample[:min(len(sample), sampleSize)]; len(sample) == 0 {
			return everywhere(ctx, table, view, prune)
		}
		listed, err := hudi.Each(ctx, sample, table.ListPartition)
		return listed, inSample, err
	})
	if err != nil || !emit(first) || len(sample) == 0 {
		return err
	}
	rest, err := p.planSlices(ctx, first.view.Table, everywhere)
	if err != nil {
		return err
	}
	rest.Tasks = slices.DeleteFunc(rest.Tasks, func(task Task) bool { return inSample(task.slice.GroupID) })
	all := rest.wanted
	rest.wanted = func(g hudi.GroupID) bool { return all(g) && !inSample(g) }
	now, err := p.owner.reload(ctx)
	if err == nil {
		err = p.finish(ctx, rest, now)
	}
	if err == nil {
		emit(rest)
	}
	return err
}
