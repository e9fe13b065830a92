package service

import (
	"context"
	"errors"

	"github.com/skep-lake/skep/catalog"
	"github.com/skep-lake/skep/catalog/store"
	"github.com/skep-lake/skep/internal/wire"
)

// The types of event about functions. Hive has none for an alteration.
const (
	EventCreateFunction = "CREATE_FUNCTION"
	EventDropFunction   = "DROP_FUNCTION"
)

// Functions returns the functions of a database in order. A missing database has none.
func (s *Service) Functions(ctx context.Context, database string) ([]*catalog.Function, error) {
	return store.Collect(s.store.Functions(ctx, catalog.FoldName(database), "*"))
}

// CreateFunction creates a function, or fails with catalog.ErrAlreadyExists.
func (s *Service) CreateFunction(ctx context.Context, sent *catalog.Function) error {
	f, err := sent.Normalized()
	if err != nil {
		return err
	}
	return functionExists(s.update(ctx, func(c *change) error {
		if _, err := c.UseDatabase(f.Database)(); err != nil {
			return err
		}
		f.CreateTime = int32(c.now.Unix())
		c.InsertFunction(f)
		c.logFunction(EventCreateFunction, f)
		return nil
	}), f)
}

func functionExists(err error, f *catalog.Function) error {
	if errors.Is(err, catalog.ErrAlreadyExists) {
		return catalog.Errorf(catalog.ErrAlreadyExists, "Function %s already exists", f.Name)
	}
	return err
}

// AlterFunction replaces the named function but for its time, and renames it if the new one has another name.
func (s *Service) AlterFunction(ctx context.Context, database, name string, sent *catalog.Function) error {
	f, err := sent.Normalized()
	if err != nil {
		return recast(err, catalog.ErrInvalidOperation, catalog.ErrInvalidObject)
	}
	return functionExists(s.update(ctx, func(c *change) error {
		target := c.UseDatabase(f.Database)
		old, err := c.LockFunction(catalog.FoldName(database), name)
		if err != nil {
			return err
		}
		f.CreateTime = old.CreateTime
		if _, err = target(); err == nil {
			c.UpdateFunction(old, f)
		}
		return err
	}), f)
}

// DropFunction drops a function, or fails with catalog.ErrNotFound.
func (s *Service) DropFunction(ctx context.Context, database, name string) error {
	return s.update(ctx, func(c *change) error {
		f, err := c.LockFunction(catalog.FoldName(database), name)
		if err == nil {
			c.DeleteFunction(f)
			c.logFunction(EventDropFunction, f)
		}
		return err
	})
}

// dropFunctions drops all of a locked database's functions.
func (c *change) dropFunctions(db *catalog.Database, cascade bool) error {
	dropped, err := c.DeleteFunctions(db.Name)
	if len(dropped) > 0 && !cascade {
		return catalog.Errorf(catalog.ErrInvalidOperation, "Database %s is not empty. One or more functions exist.", db.Name)
	}
	for _, f := range dropped {
		c.logFunction(EventDropFunction, f)
	}
	return err
}

func (c *change) logFunction(typ string, f *catalog.Function) {
	c.Log(&store.Change{
		Type: typ, Name: catalog.TableName{Database: f.Database},
		Objects: map[string]string{"functionObjJson": string(wire.Encode(f))}, Fields: map[string]string{"functionName": jsonText(f.Name)},
	})
}
