package hivesync

import (
	"encoding/xml"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/skep-lake/skep/catalog"
	"github.com/skep-lake/skep/internal/options"
)

// Mode says how a plan is applied.
type Mode string

// The modes.
const (
	// HMS calls the metastore.
	HMS Mode = "hms"
	// JDBC sends DDL to a HiveServer2. As in Hudi, reads and table parameters still use the metastore.
	JDBC Mode = "jdbc"
)

// Strategy says which views of a merge-on-read table t are registered.
type Strategy string

// The strategies.
const (
	// AllViews registers t_ro, and the snapshot as both t and t_rt.
	AllViews Strategy = "ALL"
	// ReadOptimized registers only t, showing the base files.
	ReadOptimized Strategy = "RO"
	// Realtime registers only t, showing the snapshot.
	Realtime Strategy = "RT"
)

// Extractor says how a partition's path becomes its values. The names are those of Hudi's classes.
type Extractor string

// The extractors.
const (
	MultiPartKeys    Extractor = "MultiPartKeysValueExtractor"             // a/b or x=a/y=b
	HiveStyle        Extractor = "HiveStylePartitionValueExtractor"        // x=a
	SinglePart       Extractor = "SinglePartPartitionValueExtractor"       // a/b as a-b
	SlashEncodedDay  Extractor = "SlashEncodedDayPartitionValueExtractor"  // 2027/01/02 as 2027-01-02
	SlashEncodedHour Extractor = "SlashEncodedHourPartitionValueExtractor" // 2027/01/02/03 as 2027-01-02-03
	NonPartitioned   Extractor = "NonPartitionedExtractor"
)

const (
	defaultMetastore  = "thrift://127.0.0.1:9083"
	defaultJDBCURL    = "jdbc:hive2://127.0.0.1:10000"
	defaultCredential = "hive"
	defaultBatchSize  = 1000
	defaultSchemaPart = 4000
)

// Options configure a [Syncer]. The zero value syncs to the local metastore in hms mode.
type Options struct {
	// Metastore is a thrift:// URI, or several with commas between them.
	Metastore string
	// Database and Table name the entry. They default to what the table's folder says, if that is
	// DB.db/TABLE, and else to what its properties say.
	Database, Table string

	Mode Mode
	// JDBCURL is jdbc:hive2://host:port, with any of ;auth=noSasl, ;ssl=true, ;password=, and the
	// parameters of [metastore.Dial], such as ;user= and ;ca=.
	JDBCURL            string
	Username, Password string

	// Where these are unset, a table that is registered already keeps the shape that it has.
	Strategy        Strategy
	Extractor       Extractor
	PartitionFields []string
	// SupportTimestamp registers timestamps as timestamp, the default, and not as bigint.
	SupportTimestamp *bool
	// SkipROSuffix registers the read-optimized view as t and not as t_ro.
	SkipROSuffix *bool
	// OmitMetaColumns leaves out the _hoodie_* columns.
	OmitMetaColumns *bool

	// NoSnapshotName leaves out t beside t_ro and t_rt.
	NoSnapshotName bool
	// NoDataSource leaves out the parameters by which Spark recognises the table.
	NoDataSource bool
	// NoComments leaves the comments of the table's schema out of the catalog.
	NoComments bool
	// NoCreateDatabase makes a missing database an error.
	NoCreateDatabase bool
	// Managed creates a managed entry, whose drop deletes the table's files.
	Managed bool
	// AlwaysFull makes every Sync compare in full, as Repair does.
	AlwaysFull bool
	// IgnoreUnavailable makes Sync log a metastore that cannot be reached, and succeed.
	IgnoreUnavailable bool

	// TableProperties and SerDeProperties are set on each entry.
	TableProperties, SerDeProperties map[string]string
	// BatchSize is the most partitions in one call or statement. The default is 1,000.
	BatchSize int
	// SchemaPartLength is the most characters in one part of Spark's schema. The default is 4,000.
	SchemaPartLength int
}

// Parse sets options from their hive_sync.* names in Hudi's Flink connector, or their Spark spellings,
// which docs/sync.md lists. An unknown name is an error that gives the nearest known one.
func (o *Options) Parse(named map[string]string) error { return options.Parse(named, o.known()...) }

func (o *Options) known() []options.Option {
	extractors := map[string]Extractor{}
	for _, e := range []Extractor{MultiPartKeys, HiveStyle, SinglePart, SlashEncodedDay, SlashEncodedHour, NonPartitioned} {
		extractors["org.apache.hudi.hive."+string(e)] = e
	}
	flag := func(field **bool, name string) options.Option {
		return options.Enum(field, map[string]*bool{"true": new(true), "false": new(false)}, spellings(name)...)
	}
	// skep always does what these options ask Hudi for, or has no need of it.
	var always bool
	return []options.Option{
		options.Enum(&always, map[string]bool{"true": true}, "hive_sync.enable", "hive_sync.enabled"),
		options.String(&o.Metastore, spellings("metastore.uris")...),
		options.Func(o.readHiveSite, "hive_sync.conf.dir"),
		options.String(&o.Database, spellings("db", "database")...),
		options.String(&o.Table, spellings("table")...),
		options.Enum(&o.Mode, map[string]Mode{"hms": HMS, "jdbc": JDBC}, spellings("mode")...),
		options.String(&o.JDBCURL, spellings("jdbc_url", "jdbcurl")...),
		options.String(&o.Username, spellings("username")...),
		options.String(&o.Password, spellings("password")...),
		options.Enum(&o.Strategy, map[string]Strategy{"ALL": AllViews, "RO": ReadOptimized, "RT": Realtime}, spellings("table.strategy")...),
		options.Enum(&o.Extractor, extractors, spellings("partition_extractor_class")...),
		options.List(&o.PartitionFields, spellings("partition_fields")...),
		flag(&o.SupportTimestamp, "support_timestamp"),
		flag(&o.SkipROSuffix, "skip_ro_suffix"),
		flag(&o.OmitMetaColumns, "omit_metadata_fields"),
		options.Not(&o.NoSnapshotName, "hoodie.meta.sync.sync_snapshot_with_table_name"),
		options.Not(&o.AlwaysFull, "hoodie.meta.sync.incremental"),
		options.Not(&o.NoDataSource, spellings("sync_as_datasource")...),
		options.Not(&o.NoComments, spellings("sync_comment")...),
		options.Not(&o.NoCreateDatabase, spellings("auto_create_db", "auto_create_database")...),
		options.Bool(&o.Managed, spellings("create_managed_table")...),
		options.Bool(&o.IgnoreUnavailable, spellings("ignore_exceptions")...),
		options.Func(propertyLines(&o.TableProperties), spellings("table_properties")...),
		options.Func(propertyLines(&o.SerDeProperties), spellings("serde_properties")...),
		options.Int(&o.BatchSize, 1, 1, spellings("batch_num")...),
		options.Int(&o.SchemaPartLength, 1, 1, spellings("schema_string_length_thresh")...),
		options.Enum(&always, map[string]bool{"PARQUET": true}, spellings("file_format", "base_file_format")...),
		options.Enum(&always, map[string]bool{"false": true}, spellings("bucket_sync")...),
		options.Bool(&always, spellings("use_jdbc")...),
		options.Bool(&always, spellings("assume_date_partitioning")...),
		options.Bool(&always, spellings("filter_pushdown_enabled")...),
		options.Bool(&always, "hoodie.datasource.meta_sync.condition.sync"),
		options.Refused("sync to Alibaba's DLF catalog is not built", "dlf.catalog.region", "dlf.catalog.endpoint"),
	}
}

// spellings takes Flink's name, and Spark's if that differs.
func spellings(names ...string) []string {
	return []string{"hive_sync." + names[0], "hoodie.datasource.hive_sync." + names[len(names)-1]}
}

func propertyLines(field *map[string]string) func(string) error {
	return func(text string) error {
		*field = map[string]string{}
		for line := range strings.Lines(text) {
			key, value, found := strings.Cut(line, "=")
			if key = strings.TrimSpace(key); found && key != "" {
				(*field)[key] = strings.TrimSpace(value)
			} else if strings.TrimSpace(line) != "" {
				return errors.New("expected one key=value on each line")
			}
		}
		return nil
	}
}

// readHiveSite takes the metastore's address from hive-site.xml, unless that is given by itself.
func (o *Options) readHiveSite(dir string) error {
	name := filepath.Join(dir, "hive-site.xml")
	text, err := os.ReadFile(name)
	if err != nil {
		return err
	}
	var site struct {
		Properties []struct {
			Name  string `xml:"name"`
			Value string `xml:"value"`
		} `xml:"property"`
	}
	if err := xml.Unmarshal(text, &site); err != nil {
		return fmt.Errorf("%s: %w", name, err)
	}
	for _, property := range site.Properties {
		if o.Metastore == "" && strings.TrimSpace(property.Name) == "hive.metastore.uris" {
			o.Metastore = strings.TrimSpace(property.Value)
		}
	}
	return nil
}

func (o *Options) check() error {
	if o.Mode != "" && o.Mode != HMS && o.Mode != JDBC {
		return fmt.Errorf("the sync mode %q is neither hms nor jdbc", o.Mode)
	}
	if o.BatchSize < 0 || o.SchemaPartLength < 0 {
		return errors.New("the sync's batch size and schema part length cannot be negative")
	}
	for _, properties := range []map[string]string{o.TableProperties, o.SerDeProperties} {
		for key, value := range properties {
			if catalog.Masked(key, value) != value {
				return fmt.Errorf("the property %s looks like a secret, and anyone who reads the catalog would see it", key)
			}
		}
	}
	return o.nameOr(catalog.TableName{Database: catalog.DefaultDatabase, Table: "t"}).Check()
}
