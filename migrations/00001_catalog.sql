-- +goose Up

-- A body is the object in Thrift's binary protocol, ready to be copied into a reply. The other columns
-- repeat what queries need from it. Text sorts in byte order, as Hive's listings do.

CREATE TABLE databases (
    name           text COLLATE "C" PRIMARY KEY,
    location       text COLLATE "C" NOT NULL,
    -- The directory, with links resolved, if the server made it. It may delete and move files there.
    made_directory text,
    -- A new random number whenever the set of table names changes.
    tables_version bigint NOT NULL,
    body           bytea NOT NULL
);
-- SP-GiST finds prefixes and, unlike a B-tree, takes keys of any length.
CREATE INDEX databases_location ON databases USING spgist (location);

CREATE TABLE tables (
    id                 bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    -- A new random number whenever its partitions or its name change.
    partitions_version bigint NOT NULL,
    last_access        integer NOT NULL,
    -- Whether its files must never be deleted. This can be true of a table that reads as managed.
    external           boolean NOT NULL,
    database           text COLLATE "C" NOT NULL REFERENCES databases,
    name               text COLLATE "C" NOT NULL,
    type               text NOT NULL,
    owner              text COLLATE "C" NOT NULL,
    location           text COLLATE "C" NOT NULL, -- empty for a view
    -- The names and types of the partition keys, encoded.
    keys               bytea NOT NULL,
    body               bytea NOT NULL,
    parameters         jsonb NOT NULL,
    UNIQUE (database, name)
) WITH (toast_tuple_target = 8160); -- compressing an ordinary table would cost more than reading it
CREATE INDEX tables_location ON tables USING spgist (location);

-- What partitions have in common: a storage descriptor without its location.
CREATE TABLE descriptors (
    table_id bigint NOT NULL,
    uses     bigint NOT NULL,
    hash     uuid NOT NULL, -- half the SHA-256 of the body
    body     bytea NOT NULL,
    PRIMARY KEY (table_id, hash)
) WITH (toast_tuple_target = 8160);

-- There are no foreign keys, which would cost a query a row: every writer holds the table's row lock.
CREATE TABLE partitions (
    table_id   bigint NOT NULL,
    descriptor uuid NOT NULL,
    -- Whether the location differs from the table's location followed by the name.
    relocated  boolean NOT NULL,
    name       text COLLATE "C" NOT NULL,
    location   text COLLATE "C" NOT NULL,
    body       bytea NOT NULL, -- values, times and parameters
    -- The values, in a form whose byte order is that of the key's type. Null if not of that type.
    k1 bytea, k2 bytea, k3 bytea, k4 bytea,
    more_keys  jsonb,
    PRIMARY KEY (table_id, name)
) WITH (fillfactor = 45); -- neighbours are altered together, and an update within its page touches no index
CREATE INDEX partitions_location ON partitions USING spgist (location) WHERE relocated;

-- Statistics say little about one table's partitions among those of all others, and nothing just after
-- a load, so the server picks the index. A query on -table_id cannot use the primary key, and
-- "table_id <> -n", which is always true, admits only index n.
CREATE INDEX partitions_k1 ON partitions ((-table_id), k1, k2, k3, k4) WHERE k1 IS NOT NULL AND table_id <> -1;
CREATE INDEX partitions_k2 ON partitions ((-table_id), k2, k1, k3) WHERE k2 IS NOT NULL AND table_id <> -2;
CREATE INDEX partitions_k3 ON partitions ((-table_id), k3, k1, k2) WHERE k3 IS NOT NULL AND table_id <> -3;
CREATE INDEX partitions_k4 ON partitions ((-table_id), k4, k1, k2) WHERE k4 IS NOT NULL AND table_id <> -4;

-- The directories of dropped external tables inside their database's. Hive's client cascades by
-- dropping each table and then the database, which must still spare them.
CREATE TABLE kept_directories (location text COLLATE "C" NOT NULL);
CREATE INDEX kept_directories_location ON kept_directories USING spgist (location);

-- Deletions to finish and moves to undo, should the server die halfway. Normally empty.
CREATE TABLE directory_work (
    id   bigint PRIMARY KEY,
    body bytea NOT NULL
);
ALTER TABLE directory_work ALTER body SET STORAGE EXTERNAL;

-- One row. A change updates it last and so holds it until its commit: ids have no gaps, and become
-- visible in order.
CREATE TABLE instance (
    last_event bigint NOT NULL,
    id         uuid NOT NULL
);
INSERT INTO instance VALUES (0, gen_random_uuid());

-- A row stands for the events last_id - count + 1 to last_id.
CREATE TABLE events (
    last_id    bigint PRIMARY KEY,
    count      integer NOT NULL,
    time       timestamptz NOT NULL,
    type       text NOT NULL,
    database   text NOT NULL,
    table_name text NOT NULL,
    body       bytea NOT NULL
) WITH (toast_tuple_target = 8160);
ALTER TABLE events ALTER body SET STORAGE EXTERNAL; -- it arrives compressed

-- +goose StatementBegin
DO $$ BEGIN
    ALTER TABLE tables ALTER body SET COMPRESSION lz4, ALTER parameters SET COMPRESSION lz4;
EXCEPTION WHEN feature_not_supported THEN
    NULL; -- a PostgreSQL built without it uses its slower default
END $$;
-- +goose StatementEnd
