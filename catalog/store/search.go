package store

import (
	"context"
	"slices"

	"github.com/jackc/pgx/v5"

	"github.com/skep-lake/skep/catalog"
	"github.com/skep-lake/skep/catalog/search"
	"github.com/skep-lake/skep/internal/lists"
)

// startsWithLow is a range on the index of terms: no word holds the last code point.
const startsWithLow = `term >= low AND term < low || chr(1114111)`

// SearchTables returns up to limit indexed tables that have all the words, best first. It walks the
// terms of one word and stops when it has enough, so its cost does not grow with the catalog.
func (s *Store) SearchTables(ctx context.Context, words []string, limit int) ([]catalog.TableName, error) {
	rarest, err := s.rarestWord(ctx, words)
	if err != nil {
		return nil, err
	}
	patterns := lists.Map(words, func(word string) string { return "% _" + search.Clip(word) + "%" })
	type hit struct {
		ID int64
		catalog.TableName
	}
	var found []catalog.TableName
	seen := []int64{}
	for _, low := range append([]string{search.NameTerm(words)}, termsOf(rarest)...) {
		// A table may have several terms in the range, so one page can hold fewer tables than rows.
		for full := true; full && len(found) < limit; {
			wanted := limit - len(found)
			hits, err := walkTerms(ctx, s, pgx.RowToStructByPos[hit], `SELECT t.* FROM
				(SELECT table_id FROM search_terms, (SELECT $1::text AS low) l WHERE `+startsWithLow+` AND table_id <> ALL ($2) ORDER BY term, table_id) s,
				LATERAL (SELECT id, database, name FROM indexed_tables WHERE id = s.table_id AND terms LIKE ALL ($3) OFFSET 0) t LIMIT $4`,
				low, seen, patterns, wanted)
			if err != nil {
				return nil, err
			}
			full = len(hits) == wanted
			for _, h := range hits {
				if !slices.Contains(seen, h.ID) {
					seen, found = append(seen, h.ID), append(found, h.TableName)
				}
			}
		}
	}
	return found, nil
}

// termsOf returns a word as a term of each place but the whole name.
func termsOf(word string) []string {
	return lists.Map([]byte(search.Places[1:]), func(place byte) string { return string(place) + search.Clip(word) })
}

func (s *Store) rarestWord(ctx context.Context, words []string) (string, error) {
	const enough = 300 // to know that a word is common
	rarest, fewest := words[0], enough+1
	for i := 0; len(words) > 1 && i < len(words); i++ {
		counts, err := walkTerms(ctx, s, pgx.RowTo[int], `SELECT count(*) FROM (SELECT FROM unnest($1::text[]) low,
			LATERAL (SELECT FROM search_terms WHERE `+startsWithLow+` ORDER BY term LIMIT $2) s LIMIT $2) counted`, termsOf(words[i]), enough)
		if err != nil {
			return "", err
		}
		if count := counts[0]; count < fewest || count == fewest && len(words[i]) > len(rarest) {
			rarest, fewest = words[i], count
		}
	}
	return rarest, nil
}

// walkTerms runs a query that must follow the index and stop early. PostgreSQL takes any range of
// terms for small, and would otherwise fetch all of it to sort it.
func walkTerms[T any](ctx context.Context, s *Store, row pgx.RowToFunc[T], sql string, args ...any) (all []T, err error) {
	err = s.read(ctx, func(conn *pgx.Conn) error {
		var batch pgx.Batch // one transaction, with which the setting ends
		batch.Queue(`SELECT set_config('enable_bitmapscan', 'off', true)`)
		batch.Queue(sql, args...).Query(func(rows pgx.Rows) (err error) {
			all, err = pgx.CollectRows(rows, row)
			return err
		})
		return conn.SendBatch(ctx, &batch).Close()
	})
	return all, err
}
