package store

import (
	"context"

	"github.com/jackc/pgx/v5"
)

// KeepDirectories remembers directories that the drop of a database must spare.
func (tx *Tx) KeepDirectories(locations []string) {
	tx.exec(`INSERT INTO kept_directories SELECT l FROM unnest($1::text[]) l
		WHERE NOT EXISTS (SELECT FROM kept_directories WHERE location = l OFFSET 0 FOR SHARE)`, locations)
}

// SampleKeptDirectories returns up to limit of the kept directories, picked at random.
func (s *Store) SampleKeptDirectories(ctx context.Context, limit int) ([]string, error) {
	return readAll(ctx, s, pgx.RowTo[string], `SELECT location FROM kept_directories ORDER BY random() LIMIT $1`, limit)
}

// ForgetDirectory waits for the drops that are keeping the directory now. Later ones wait for this
// transaction, and keep it anew.
func (tx *Tx) ForgetDirectory(location string) error {
	tx.exec(`DELETE FROM kept_directories WHERE location = $1`, location)
	return tx.Flush()
}
