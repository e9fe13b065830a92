package browse

import (
	"context"
	"math"
	"strconv"
	"time"

	"github.com/skep-lake/skep/catalog"
	"github.com/skep-lake/skep/catalog/store"
	"github.com/skep-lake/skep/internal/lists"
)

// Event is a change in the notification log.
type Event struct {
	ID       int64     `json:"id"`
	Count    int       `json:"count" jsonschema:"How many events, ending with this id, one call made."`
	Time     time.Time `json:"time"`
	Type     string    `json:"type" jsonschema:"Hive's name, such as ADD_PARTITION."`
	Database string    `json:"database"`
	Table    string    `json:"table,omitzero"`
}

// Events lists the changes to the catalog, newest first.
func (b *Browser) Events(ctx context.Context, r Request) (page Page[Event], err error) {
	before := int64(math.MaxInt64)
	if r.After != "" {
		if before, err = strconv.ParseInt(r.After, 10, 64); err != nil {
			return page, catalog.Errorf(catalog.ErrInvalidInput, "after must be the id of an event, not %q", r.After)
		}
	}
	found, err := b.catalog.Store().RecentChanges(ctx, before, r.Limit+1)
	return pageOf(found, r.Limit, func(c store.ChangeSummary) string { return strconv.FormatInt(c.LastID, 10) }, func(c store.ChangeSummary) Event {
		return Event{c.LastID, c.Count, c.Time.UTC(), c.Type, c.Database, c.Table}
	}), err
}

// Lock is a lock that is held or waited for.
type Lock struct {
	ID        int64           `json:"id"`
	Acquired  time.Time       `json:"acquired,omitzero" jsonschema:"Absent while it waits."`
	Heartbeat time.Time       `json:"heartbeat"`
	User      string          `json:"user"`
	Host      string          `json:"host"`
	Agent     string          `json:"agent"`
	On        []LockComponent `json:"on"`
}

// LockComponent is one thing that a lock covers.
type LockComponent struct {
	Type   string `json:"type"`
	Target string `json:"target"`
}

// Locks lists all locks, oldest first.
func (b *Browser) Locks(ctx context.Context, _ Request) (Page[Lock], error) {
	found, err := b.catalog.Locks(ctx, catalog.LockTarget{})
	return Page[Lock]{Items: lists.Map(found, func(l catalog.Lock) Lock {
		return Lock{l.ID, l.AcquiredAt.UTC(), l.LastHeartbeat.UTC(), l.User, l.Host, l.Agent,
			lists.Map(l.Components, func(c catalog.LockComponent) LockComponent { return LockComponent{c.Type.String(), c.Target.String()} })}
	})}, err
}

// Release ends a lock, if it is still there, and lists those that remain.
func (b *Browser) Release(ctx context.Context, r Request) (Page[Lock], error) {
	if err := b.catalog.Unlock(ctx, r.Lock); err != nil {
		return Page[Lock]{}, err
	}
	return b.Locks(ctx, r)
}
