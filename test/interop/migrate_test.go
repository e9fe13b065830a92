//go:build interop

package interop

import (
	"fmt"
	"strings"
	"testing"

	"github.com/skep-lake/skep/internal/migrate/migratetest"
	"github.com/skep-lake/skep/test/peers"
)

// A catalog goes from each release of Hive to skep, and from there to the other release.
func TestImportAndExport(t *testing.T) {
	skipIfShort(t)
	postgres := peers.StartPostgres(t)
	for from, to := range map[peers.HiveVersion]peers.HiveVersion{peers.Hive2: peers.Hive4, peers.Hive4: peers.Hive2} {
		t.Run(fmt.Sprint(from, " to ", to), func(t *testing.T) {
			source, target := peers.StartHive(t, from, postgres.NewDatabase(t)), peers.StartHive(t, to, postgres.NewDatabase(t))
			migratetest.Fill(t, peers.Client(t, source.URI), t.TempDir())
			server := peers.StartSkep(t)
			for _, args := range [][]string{{"import", source.URI}, {"export", target.URI}} {
				result := peers.Measure(t, server.Command(t, args...))
				for kind, count := range migratetest.Counts {
					if want := fmt.Sprintf("changed %s: %d\n", kind, count); result.Err != nil || !strings.Contains(result.Stdout, want) {
						t.Fatalf("%s: %v; want %q in:\n%s", args[0], result.Err, want, result.Stdout)
					}
				}
				if again := server.Run(t, args...); again != "verified 2 databases, 3 of 3 tables, 3 partitions\n" {
					t.Errorf("%s again:\n%s", args[0], again)
				}
			}
		})
	}
}
