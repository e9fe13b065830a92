package store

import "github.com/jackc/pgx/v5"

// ListedLocations returns those of the locations at which a locked table has a partition.
func (tx *Tx) ListedLocations(t *Table, locations []string) ([]string, error) {
	// The subqueries leave out conditions that would let the planner choose the other one's index.
	return collect(tx, pgx.RowTo[string], `
		SELECT l FROM unnest($3::text[]) l, LATERAL (
			SELECT table_id, location FROM partitions WHERE relocated AND location = l
			UNION ALL SELECT table_id, location FROM partitions WHERE table_id = $1 AND name = substr(l, length($2) + 2)
			OFFSET 0) p
		WHERE p.table_id = $1 AND p.location = l`, t.ID, t.Location(), locations)
}
