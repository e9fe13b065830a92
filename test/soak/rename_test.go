//go:build soak

package soak

import (
	"context"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"

	"github.com/skep-lake/skep/catalog"
)

// A managed table with a file goes back and forth between these names, and its directory with it.
var aliases = []string{"hither", "thither"}

func dataFile(table *catalog.Table) string {
	return filepath.Join(strings.TrimPrefix(table.Location(), "file:"), "data")
}

func (l *load) makeRenamed() {
	ctx, table := l.t.Context(), newTable(catalog.DefaultDatabase, aliases[0], nil)
	check(l.t, l.replicas[0].CreateTable(ctx, table))
	check(l.t, os.WriteFile(dataFile(must(renamed(ctx, l.replicas[0]))(l.t)), []byte("rows"), 0o600))
}

func renamed(ctx context.Context, c client) (*catalog.Table, error) {
	found, err := c.Tables(ctx, catalog.DefaultDatabase, aliases)
	if err != nil || len(found) != 1 {
		return nil, fmt.Errorf("%d tables have the names %v: %w", len(found), aliases, err)
	}
	return found[0], nil
}

func (l *load) rename(ctx context.Context, r *rand.Rand) {
	_, err := timed(ctx, func(ctx context.Context) (*catalog.Table, error) {
		table, err := renamed(ctx, l.any(r))
		if err != nil {
			return nil, err
		}
		name := table.TableName()
		if table.Name = aliases[0]; name.Table == aliases[0] {
			table.Name = aliases[1]
		}
		table.Parameters[valueKey] = l.newValue()
		return table, l.any(r).AlterTable(ctx, name, table, catalog.AlterOptions{})
	})
	if err == nil {
		l.renames.Add(1)
	}
}

// checkRenamed waits, as a move that a crash left half done is undone within seconds.
func (l *load) checkRenamed() {
	eventually(l.t, "the renamed table to have its file", func(ctx context.Context) error {
		table, err := renamed(ctx, l.replicas[0])
		if err == nil {
			_, err = os.Stat(dataFile(table))
		}
		return err
	})
}
