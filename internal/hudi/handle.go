package hudi

import (
	"context"
	"sync/atomic"
)

// Opaque is a [*Table] as the public API passes it around, without its fields and methods.
type Opaque interface {
	// Location returns the URI of the table's root.
	Location() string
	table() *Table
}

// Location returns the URI of the table's root.
func (t *Table) Location() string { return t.FS.Root().String() }

func (t *Table) table() *Table { return t }

// Reveal returns the table behind o.
func Reveal(o Opaque) *Table { return o.table() }

// A Handle follows a table through its commits, and may be used concurrently. reader.Table is defined as
// it, so that this module can read a table on files of its own choosing, and no other sees these methods.
type Handle struct {
	// last is kept for the timeline files that it has parsed.
	last          atomic.Pointer[Table]
	readOptimized bool
}

// NewHandle starts from t. With readOptimized it stands for the base files alone.
func NewHandle(t *Table, readOptimized bool) *Handle {
	h := &Handle{readOptimized: readOptimized}
	h.last.Store(t)
	return h
}

// ReadOptimized reports whether the handle stands for the base files alone.
func (h *Handle) ReadOptimized() bool { return h.readOptimized }

// Last returns the table as it was last read.
func (h *Handle) Last() *Table { return h.last.Load() }

// Refresh returns the table as it is now.
func (h *Handle) Refresh(ctx context.Context) (*Table, error) {
	now, err := h.Last().Refresh(ctx)
	if err == nil {
		h.last.Store(now)
	}
	return now, err
}
