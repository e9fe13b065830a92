package commit

import (
	"context"

	"github.com/skep-lake/skep/internal/storage"
)

// Files returns the tree in which to create the data files. It refuses to begin or finish one once the
// heartbeat has lapsed: the instant may have been rolled back by then, and nobody would delete the file
// if this process died.
func (x *Txn) Files() storage.FS { return fenced{x.Table.FS, x} }

func (x *Txn) checkAlive(ctx context.Context) error {
	if x.heartbeat.Check(ctx) != nil {
		return conflictf("the heartbeat of %s has lapsed, so it may have been rolled back", x.Time)
	}
	return nil
}

type fenced struct {
	storage.FS
	txn *Txn
}

func (f fenced) Create(ctx context.Context, name string) (storage.Writer, error) {
	if err := f.txn.checkAlive(ctx); err != nil {
		return nil, err
	}
	file, err := f.FS.Create(ctx, name)
	if err != nil {
		return nil, err
	}
	return fencedFile{file, func() error { return f.txn.checkAlive(ctx) }}, nil
}

type fencedFile struct {
	storage.Writer
	check func() error
}

// Commit is when a file appears on an object store.
func (f fencedFile) Commit() error {
	if err := f.check(); err != nil {
		return err
	}
	return f.Writer.Commit()
}
