package store

import (
	"context"
	"strings"

	"github.com/jackc/pgx/v5"

	"github.com/skep-lake/skep/catalog"
)

// readList builds a list from the rows of a query.
func readList[T any](ctx context.Context, s *Store, add func(*List[T], [][]byte) error, sql string, args ...any) (list *List[T], err error) {
	err = s.read(ctx, func(conn *pgx.Conn) error {
		list.Close()
		list = newList[T]()
		return eachRow(ctx, conn, sql, args, func(values [][]byte) error { return add(list, values) })
	})
	if err != nil {
		list.Close()
		return nil, err
	}
	return list, nil
}

// cloneName keeps a cache from holding on to the whole request that a name came in.
func cloneName(name catalog.TableName) catalog.TableName {
	return catalog.TableName{Database: strings.Clone(name.Database), Table: strings.Clone(name.Table)}
}

var (
	likeEscaper = []string{`\`, `\\`, `%`, `\%`, `_`, `\_`}
	// In a listing's pattern, * is any run and . is one character.
	listingPattern = strings.NewReplacer(append([]string{"*", "%", ".", "_"}, likeEscaper...)...)
	// In a filter's, a run is .* and a lone * is itself.
	filterPattern = strings.NewReplacer(append([]string{".*", "%", ".", "_"}, likeEscaper...)...)
)

// likePatterns translates a listing's pattern, whose alternatives are separated by |, for LIKE ANY.
func likePatterns(pattern string) []string {
	return strings.Split(listingPattern.Replace(catalog.FoldName(pattern)), "|")
}

func matchesAll(pattern string) bool { return pattern == "*" || pattern == ".*" }
