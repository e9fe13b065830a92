package server_test

import (
	"os"
	"testing"

	hms "github.com/beltran/gohive/hive_metastore"
)

func TestTheDirectoryOfADroppedExternalTableIsSparedUntilItIsGone(t *testing.T) {
	h := newHive(t)
	h.ok(h.CreateDatabase(h.ctx, &hms.Database{Name: "unmounted"}))
	for _, table := range [][2]string{{"d", "stays"}, {"d", "goes"}, {"unmounted", "t"}} {
		h.create(table[1], renamed(table[0], table[1]), external)
		h.ok(h.DropTable(h.ctx, table[0], table[1], true))
	}
	h.put("d.db/stays/f")
	h.ok(os.Remove(h.path("d.db/goes")))
	h.ok(os.Remove(h.path("unmounted.db/t")))
	same(h, h.rowsOf("kept_directories"), 3)
	h.ok(h.skep.Service.ForgetVanishedDirectories(h.ctx))
	same(h, h.rowsOf("kept_directories"), 2)

	h.put("unmounted.db/t/f", "d.db/goes/stray")
	h.ok(h.DropDatabase(h.ctx, "d", true, true))
	h.ok(h.DropDatabase(h.ctx, "unmounted", true, true))
	h.lists(h.tree(""), "d.db/stays/f", "unmounted.db/t/f")
}
