package writer

import (
	"context"
	"encoding/json"
	"maps"
	"path"
	"slices"

	"github.com/skep-lake/skep/internal/hudi"
	"github.com/skep-lake/skep/internal/hudi/commit"
	"github.com/skep-lake/skep/internal/hudi/retention"
)

// recordCleaning makes the cleaning options of this writer, if it has any, those of the table.
func (s *services) recordCleaning(ctx context.Context, table *hudi.Table) error {
	cleaning, err := s.opts.Cleaning.over(table.Config)
	if err != nil || s.opts.Cleaning == (CleaningOptions{}) {
		return err
	}
	text, err := json.Marshal(cleaning)
	if err != nil || table.Config.Properties[propCleaning] == string(text) {
		return err
	}
	locked, err := s.table.Lock(ctx)
	if err != nil {
		return err
	}
	defer locked.Unlock(ctx)
	return locked.SetProperties(ctx, map[string]string{propCleaning: string(text)})
}

// tidy cleans and archives: if asked, in all partitions.
func (s *services) tidy(ctx context.Context, asked bool) (results []ServiceResult, err error) {
	locked, err := s.table.Lock(ctx)
	if err != nil {
		return nil, err
	}
	defer locked.Unlock(ctx)
	rule, err := s.opts.rule(locked.Table, asked)
	if err == nil && asked {
		err = locked.RollBackDead(ctx)
	}
	if err != nil {
		return nil, err
	}
	cleans, err := rule.Plan(ctx, locked.Table, asked)
	if err != nil {
		return nil, err
	}
	mustSync := false
	for _, clean := range cleans {
		dropped, err := clean.Run(ctx, locked)
		if err != nil {
			return results, err
		}
		results, mustSync = append(results, cleanResult(clean)), mustSync || dropped && !asked
	}
	old, err := rule.PlanArchive(ctx, locked.Table, nil)
	if err == nil && len(old) > 0 {
		if err = archive(ctx, locked, old); err == nil {
			results = append(results, archiveResult(locked.Table, old))
		}
	} else if err == nil {
		err = locked.UndoLateFiles(ctx, "")
	}
	if locked.Unlock(ctx); err == nil && mustSync {
		err = s.sync(ctx)
	}
	return results, err
}

func archive(ctx context.Context, locked *commit.Locked, old []hudi.Instant) error {
	since := lastCompaction(locked.Table)
	if locked.Config.Type == MergeOnRead && since <= old[len(old)-1].Time && since != locked.Config.Properties[propLastCompaction] {
		if err := locked.SetProperties(ctx, map[string]string{propLastCompaction: since}); err != nil {
			return err
		}
	}
	return retention.Archive(ctx, locked, old)
}

func (s *services) previewTidy(ctx context.Context) (results []ServiceResult, err error) {
	table, err := s.table.Load(ctx)
	if err != nil {
		return nil, err
	}
	rule, err := s.opts.rule(table, true)
	if err != nil {
		return nil, err
	}
	cleans, err := rule.Plan(ctx, table, true)
	if err != nil {
		return nil, err
	}
	for _, clean := range cleans {
		results = append(results, cleanResult(clean))
	}
	old, err := rule.PlanArchive(ctx, table, cleans)
	if len(old) > 0 {
		results = append(results, archiveResult(table, old))
	}
	return results, err
}

func cleanResult(clean *retention.Clean) ServiceResult {
	result := ServiceResult{Service: Cleaning, Instant: clean.Time}
	for _, partition := range slices.Sorted(maps.Keys(clean.Files)) {
		for _, f := range clean.Files[partition] {
			result.Inputs = append(result.Inputs, File{path.Join(partition, f.Name), f.Size})
		}
	}
	return result
}

func archiveResult(table *hudi.Table, instants []hudi.Instant) ServiceResult {
	result := ServiceResult{Service: Archiving}
	for _, i := range instants {
		result.Inputs = append(result.Inputs, File{Path: table.InstantPath(i)})
	}
	return result
}
