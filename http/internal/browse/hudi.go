package browse

import (
	"context"
	"errors"
	"io/fs"
	"regexp"
	"time"

	"github.com/skep-lake/skep/catalog"
	"github.com/skep-lake/skep/catalog/service"
	"github.com/skep-lake/skep/internal/hudi"
	"github.com/skep-lake/skep/internal/lists"
	"github.com/skep-lake/skep/internal/storage"
	hivesync "github.com/skep-lake/skep/sync"
)

// Why a table's files cannot be shown.
const (
	// ErrForbidden is a place where the server may not read.
	ErrForbidden catalog.Kind = "forbidden"
	// ErrUnreadable is a table that is missing, damaged, or of a kind that skep does not read.
	ErrUnreadable catalog.Kind = "unreadable"
)

// inspect opens the Hudi table of an entry, where the server may read, and hands it to look.
func inspect[T any](ctx context.Context, b *Browser, r Request, look func(*catalog.Table, *hudi.Table) (T, error)) (result T, err error) {
	entry, err := b.catalog.Table(ctx, r.TableName)
	if err != nil {
		return result, err
	}
	if entry.Format() != catalog.FormatHudi {
		return result, catalog.Errorf(catalog.ErrNotFound, "%s is not a Hudi table", r.TableName)
	}
	tree, dir, err := b.catalog.Files(ctx, entry.Location())
	if errors.Is(err, catalog.ErrInvalidOperation) {
		return result, catalog.Errorf(ErrForbidden, "%s is outside the server's warehouse and data roots, so its files are not shown. To allow it, run skep serve with --data-root.",
			catalog.MaskedLocation(entry.Location()))
	} else if err != nil {
		return result, err
	}
	if err := b.inspections.Acquire(ctx, 1); err != nil {
		return result, err
	}
	defer b.inspections.Release(1)

	t, err := openConfined(ctx, tree, dir, entry.Location())
	if err == nil {
		result, err = look(entry, t)
	}
	switch _, refusal := errors.AsType[*catalog.Error](err); {
	case err == nil || refusal || ctx.Err() != nil:
		return result, err
	case errors.Is(err, fs.ErrPermission):
		return result, catalog.Errorf(ErrForbidden, "%v", err)
	default:
		return result, catalog.Errorf(ErrUnreadable, "%v", err)
	}
}

func openConfined(ctx context.Context, tree storage.FS, dir, location string) (*hudi.Table, error) {
	root, err := storage.ParseLocation(location)
	if err != nil {
		return nil, err
	}
	files, err := storage.Confined(tree, dir, root)
	if err != nil {
		return nil, err
	}
	return hudi.Open(ctx, files)
}

// Hudi is what a table's properties and timeline say of it.
type Hudi struct {
	Type           hudi.TableType `json:"type"`
	Version        int            `json:"version"`
	KeyFields      []string       `json:"keyFields"`
	OrderingFields []string       `json:"orderingFields"`
	ReadOptimized  bool           `json:"readOptimized" jsonschema:"Whether this entry shows only base files, as t_ro does."`
	LastCommit     string         `json:"lastCommit,omitzero"`
	LastCommitTime time.Time      `json:"lastCommitTime,omitzero"`
	SyncedCommit   string         `json:"syncedCommit,omitzero" jsonschema:"The last commit that the catalog's entry records."`
	DeltaCommits   int            `json:"deltaCommits" jsonschema:"Delta commits on the active timeline since the last compaction."`
	Compactions    int            `json:"pendingCompactions"`
}

// Hudi describes a Hudi table without listing its files.
func (b *Browser) Hudi(ctx context.Context, r Request) (Hudi, error) {
	return inspect(ctx, b, r, func(entry *catalog.Table, t *hudi.Table) (Hudi, error) {
		h := Hudi{
			Type: t.Config.Type, Version: t.Config.Version, KeyFields: t.Config.KeyFields, OrderingFields: t.Config.OrderingFields,
			ReadOptimized: t.Config.Type == hudi.MergeOnRead && entry.IsReadOptimized(), SyncedCommit: entry.Parameters[catalog.ParamSyncedCommit],
		}
		if last, found := t.Timeline.LastCommit(); found {
			h.LastCommit, h.LastCommitTime = last.Time, timeOf(t, last.Time)
		}
		for _, i := range t.Timeline.Instants {
			switch {
			case i.Action == hudi.ActionCompaction:
				h.Compactions++
			case i.IsCommit() && i.Action == hudi.ActionCommit:
				h.DeltaCommits = 0
			case i.IsCommit() && i.Action == hudi.ActionDeltaCommit:
				h.DeltaCommits++
			}
		}
		return h, nil
	})
}

func timeOf(t *hudi.Table, instant string) time.Time {
	at, _ := t.Config.ParseTime(instant) // a bootstrap's instant is no time, and stays zero
	return at.UTC()
}

// SyncStatus says how a catalog's entry differs from its table.
type SyncStatus struct {
	InSync      bool             `json:"inSync"`
	Count       int              `json:"count" jsonschema:"How many differences there are. The list stops at the limit."`
	Differences []SyncDifference `json:"differences"`
	SyncAs      string           `json:"syncAs" jsonschema:"The name to give to skep sync --as."`
}

// SyncDifference is one thing that the catalog has wrong.
type SyncDifference struct {
	Kind    hivesync.Kind `json:"kind" jsonschema:"Such as 'missing partition'."`
	Subject string        `json:"subject,omitzero"`
	Detail  string        `json:"detail,omitzero"`
}

var viewSuffix = regexp.MustCompile(`_r[ot]$`)

// Sync compares an entry with its table in full.
func (b *Browser) Sync(ctx context.Context, r Request) (SyncStatus, error) {
	return inspect(ctx, b, r, func(entry *catalog.Table, t *hudi.Table) (SyncStatus, error) {
		plan, err := hivesync.CheckEntry(ctx, service.Local{Service: b.catalog}, entry, t)
		if err != nil {
			return SyncStatus{}, err
		}
		all, name := plan.Differences, entry.TableName().String()
		if t.Config.Type == hudi.MergeOnRead {
			name = viewSuffix.ReplaceAllString(name, "")
		}
		return SyncStatus{len(all) == 0, len(all), lists.Map(all[:min(len(all), r.Limit)], func(d hivesync.Difference) SyncDifference {
			if d.Kind == hivesync.ChangedProperty {
				d.Detail = catalog.Masked(d.Subject, d.Detail)
			}
			return SyncDifference{d.Kind, d.Subject, catalog.MaskedLocation(d.Detail)}
		}), name}, nil
	})
}
