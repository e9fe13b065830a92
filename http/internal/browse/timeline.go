package browse

import (
	"context"
	"slices"
	"time"

	"github.com/skep-lake/skep/catalog"
	"github.com/skep-lake/skep/internal/hudi"
	"github.com/skep-lake/skep/reader"
)

// Instant is an action on a Hudi table's timeline.
type Instant struct {
	Instant string    `json:"instant"`
	Time    time.Time `json:"time,omitzero"`
	Action  string    `json:"action"`
	State   string    `json:"state" jsonschema:"requested, inflight or completed"`
	Written *Written  `json:"written,omitzero" jsonschema:"Present for a completed write."`
}

// Written is what a commit says of itself.
type Written struct {
	Operation string `json:"operation"`
	Service   bool   `json:"tableService" jsonschema:"Whether it only moved rows between files."`
	Files     int    `json:"files"`
	Bytes     int64  `json:"bytes"`
	Inserts   int64  `json:"inserts"`
	Updates   int64  `json:"updates"`
	Deletes   int64  `json:"deletes"`
}

// Timeline lists a Hudi table's instants, newest first, on into its archive.
func (b *Browser) Timeline(ctx context.Context, r Request) (Page[Instant], error) {
	return inspect(ctx, b, r, func(_ *catalog.Table, t *hudi.Table) (page Page[Instant], err error) {
		// The archive is read whole, so a page stops where it starts and only the next goes on.
		active := t.Timeline.Instants
		archived := r.After != "" && len(active) > 0 && r.After <= active[0].Time
		found, err := readerOf(t).Timeline(ctx, reader.TimelineOptions{Archived: archived, Before: r.After, Last: r.Limit + 1})
		if err != nil {
			return page, err
		}
		slices.Reverse(found)
		page = pageOf(found, r.Limit, func(i reader.Instant) string { return i.Time }, func(i reader.Instant) Instant { return instantOf(t, i) })
		if page.Next != "" || archived || len(found) == 0 {
			return page, nil
		}
		archive, err := t.FS.List(ctx, t.Config.ArchiveDir)
		if len(archive) > 0 {
			page.Next = found[len(found)-1].Time
		}
		return page, err
	})
}

func instantOf(t *hudi.Table, i reader.Instant) Instant {
	shown := Instant{Instant: i.Time, Time: timeOf(t, i.Time), Action: i.Action, State: i.State}
	if i.State == hudi.Completed.String() && hudi.Action(i.Action).Writes() {
		service := (&hudi.CommitMetadata{Operation: i.Operation}).IsTableService()
		shown.Written = &Written{i.Operation, service, i.Files, i.Bytes, i.Inserts, i.Updates, i.Deletes}
	}
	return shown
}
