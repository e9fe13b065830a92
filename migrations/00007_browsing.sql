-- +goose Up

-- What people browse by is derived from the notification log, a little after each change, so that it
-- costs engines nothing. Readers bring it up to date first.
CREATE TABLE index_position (last_event bigint NOT NULL);
INSERT INTO index_position VALUES (0);

CREATE TABLE indexed_tables (
    id       bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    changed  timestamptz NOT NULL, -- of the table or of one of its partitions
    database text COLLATE "C" NOT NULL,
    name     text COLLATE "C" NOT NULL,
    terms    text COLLATE "C" NOT NULL, -- its search terms, each after a space
    UNIQUE (database, name)
);

-- A term is a digit that says where a word stands, followed by the word.
CREATE TABLE search_terms (
    table_id bigint NOT NULL,
    term     text COLLATE "C" NOT NULL,
    PRIMARY KEY (term, table_id)
);

CREATE TABLE revisions (
    table_id    bigint NOT NULL,
    event       bigint NOT NULL,
    time        timestamptz NOT NULL,
    differences bytea NOT NULL, -- JSON, which as jsonb could not hold a NUL
    PRIMARY KEY (table_id, event)
);
