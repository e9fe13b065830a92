package hudi

import (
	"context"
	"maps"
	"slices"
)

// PendingPlans returns the time of the pending compaction, log compaction or clustering of each file
// group that has one.
func (t *Table) PendingPlans(ctx context.Context) (map[GroupID]string, error) {
	plans, err := t.pendingCompactions(ctx, ActionCompaction, ActionLogCompaction)
	if err != nil {
		return nil, err
	}
	clusterings, err := t.PendingClusterings(ctx)
	maps.Copy(plans, clusterings)
	return plans, err
}

// Files returns the slice's logs and then its base file.
func (s FileSlice) Files() []File {
	if s.Base == nil {
		return s.Logs
	}
	return append(slices.Clip(s.Logs), *s.Base)
}
