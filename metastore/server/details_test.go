package server_test

import (
	"testing"

	hms "github.com/beltran/gohive/hive_metastore"
)

// These tests hold small habits of Hive 2.3.9 that belong to no larger story.

func TestAPartitionKeysCommentCanChange(t *testing.T) {
	h := newHive(t)
	h.create("t", keyed("p:string"))
	h.ok(h.alter("t", func(t *hms.Table) { t.PartitionKeys[0].Comment = "the place" }))
	same(h, got(h.GetSchema(h.ctx, "d", "t"))[1].Comment, "the place")
}

func TestAnExternalTableIsRecountedWhenItIsAltered(t *testing.T) {
	h := newHive(t)
	h.put("d.db/e/f")
	same(h, fileCounts(h.create("e", external).Parameters), "1/4")
	h.put("d.db/e/g")
	h.ok(h.alter("e"))
	same(h, fileCounts(h.table("e").Parameters), "2/8")
}

func TestAPartitionWithOneOfTheTwoCountsIsCounted(t *testing.T) {
	h := newHive(t)
	h.create("t", keyed("p:string"))
	h.put("d.db/t/p=a/f")
	sent := part("t", "a")
	sent.Parameters = map[string]string{"numFiles": "7"}
	got(h.AddPartition(h.ctx, sent))
	same(h, fileCounts(h.partition("t", "a").Parameters), "1/4")
}

func TestNoWayOfDroppingAnExternalPartitionDeletesItsFiles(t *testing.T) {
	h := newHive(t)
	h.create("t", keyed("p:string"), external)
	h.add("t", "a", "b", "c")
	h.put("d.db/t/p=a/f", "d.db/t/p=b/f")
	got(h.DropPartition(h.ctx, "d", "t", []string{"a"}, true))
	got(h.DropPartitionByName(h.ctx, "d", "t", "p=b", true))
	got(h.DropPartitionsReq(h.ctx, &hms.DropPartitionsRequest{DbName: "d", TblName: "t", Parts: &hms.RequestPartsSpec{Names: []string{"p=c"}}, DeleteData: new(true)}))
	h.lists(h.tree("d.db/t"), "p=a/f", "p=b/f", "p=c/")
}

func TestALimitOfZeroIsNoneForAPartialSpecification(t *testing.T) {
	h := newHive(t)
	h.create("t", keyed("a:string b:string"))
	h.add("t", "x,1", "x,2")
	h.lists(valuesOf(h.GetPartitionsPs(h.ctx, "d", "t", []string{"x"}, 0)))
	h.lists(got(h.GetPartitionNamesPs(h.ctx, "d", "t", []string{"x"}, 0)))
	h.lists(got(h.GetPartitionNamesPs(h.ctx, "D", "T", []string{"x"}, 1)), "a=x/b=1")
}

func TestAnEmptyValueIsFoundByItsNameAndReadsBackEmpty(t *testing.T) {
	h := newHive(t)
	h.create("t", keyed("p:string"))
	h.add("t", "")
	h.lists(valuesOf(h.GetPartitionsByNames(h.ctx, "d", "t", h.names("t"))), "")
	h.fails("AlreadyExists", errOf(h.AddPartition(h.ctx, part("t", "__HIVE_DEFAULT_PARTITION__"))))
}

func TestWhichConfigurationCanBeRead(t *testing.T) {
	h := newHive(t)
	// Hive 3 added the last prefix, which its clients use.
	for _, key := range []string{"hive.x", "hdfs.x", "mapred.x", "mapreduce.x", "metastore.x"} {
		same(h, got(h.GetConfigValue(h.ctx, key, "fallback")), "fallback")
	}
	for _, key := range []string{"fs.s3a.secret.key", "datanucleus.x", "Hive.x", "x.hive"} {
		h.fails("ConfigValSecurity", errOf(h.GetConfigValue(h.ctx, key, "fallback")))
	}
}
