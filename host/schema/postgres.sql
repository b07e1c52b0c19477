-- The store on PostgreSQL, shared by the tailrace host and the component for Spin.
--
-- This file is one statement, which any number of nodes may run at once. It creates everything if the
-- current schema is empty, upgrades an older version, and otherwise changes nothing. It reads no entry.
--
-- Advisory locks are of the two-number kind. The first number says what the second is:
--   1953264128  0 is the whole store, 1 is this script, 2 is shared by the sessions that listen
--   1953264129  the hash of a key
--   1953264130  a queue for turns
-- A statement takes queues first, then the store, then keys, each in order, so none can deadlock.
--
-- A session may describe itself with these settings:
--   tailrace.reads_standby  `on` if it only reads, and may be shown stale entries
--   tailrace.lock_shares    how many connections' shares of the server's lock table it may use, if not one
--
-- The functions forbid sequential scans, since a session keeps a plan that it made while the table was small.
DO $install$
DECLARE
    home text;
    old_version bigint;
    retired text;
BEGIN

PERFORM set_config('lock_timeout', '20s', true);
PERFORM pg_advisory_xact_lock(1953264128, 1);
SELECT relnamespace::regnamespace::text INTO home FROM pg_class
WHERE relname = 'tailrace_format' AND pg_table_is_visible(oid);

IF home IS NOT NULL THEN
    SELECT version INTO old_version FROM tailrace_format;
    IF old_version IS DISTINCT FROM 1 THEN
        RETURN;
    END IF;
    -- What follows must replace what is there, even if another schema now comes first in the path.
    PERFORM set_config('search_path', home, true);
ELSIF EXISTS (
    SELECT FROM pg_class
    WHERE relnamespace = (SELECT oid FROM pg_namespace WHERE nspname = current_schema())
    AND relkind IN ('r', 'p', 'v', 'm', 'f')
    -- What an extension brought is nobody's data.
    AND NOT EXISTS (
        SELECT FROM pg_depend WHERE classid = 'pg_class'::regclass AND objid = pg_class.oid AND deptype = 'e'
    )
) THEN
    RETURN;
ELSE
    -- The free space lets a log's head be rewritten within its page, without a new index entry.
    CREATE TABLE tailrace_entries (key bytea PRIMARY KEY, value bytea NOT NULL) WITH (fillfactor = 85);
    ALTER TABLE tailrace_entries ALTER key SET STORAGE PLAIN, ALTER value SET STORAGE EXTERNAL;

    -- A turn keeps other writers off some keys for a moment, so that a retry is not beaten again and again.
    -- Turns serve fairness alone: no commit is wrong if one is lost or ends early.
    CREATE UNLOGGED TABLE tailrace_turns (
        slot integer PRIMARY KEY,
        holder bigint NOT NULL,
        ends_at timestamptz NOT NULL
    ) WITH (fillfactor = 50);
END IF;

CREATE OR REPLACE VIEW tailrace_format AS SELECT 2 AS version;

-- Each function that touches entries is given its caller's version, and calls this first. The lock on the view
-- lasts to the end of the call, so a call is either over before an upgrade or refused after it.
CREATE OR REPLACE FUNCTION tailrace_require(known integer) RETURNS void LANGUAGE plpgsql STABLE AS $$
DECLARE
    actual integer := (SELECT version FROM tailrace_format);
BEGIN
    IF actual IS DISTINCT FROM known THEN
        RAISE 'the database now has format version %, and this Tailrace knows only version %; '
            'it has been left untouched, so use a newer Tailrace', actual, known
        USING ERRCODE = 'object_not_in_prerequisite_state';
    END IF;
    IF pg_is_in_recovery() AND current_setting('tailrace.reads_standby', true) IS DISTINCT FROM 'on' THEN
        RAISE 'the server is a standby, and Tailrace needs the primary' USING ERRCODE = 'read_only_sql_transaction';
    END IF;
END $$;

-- Nodes of version 1 name no version, so their functions become refusals. Their commits under way end before
-- the store's lock is granted. One that waits for that lock goes on in the old body, which calls
-- `tailrace_announce` last, and so is rolled back.
IF old_version = 1 THEN
    PERFORM pg_advisory_xact_lock(1953264128, 0);
    FOREACH retired IN ARRAY ARRAY[
        'tailrace_get(bytea[])',
        'tailrace_scan(bytea, bytea, boolean, bigint, bigint)',
        'tailrace_commit(bigint, boolean, bytea[], bytea[], bytea[], bytea[], bytea[], bytea[])',
        'tailrace_count(bytea[], bigint[])',
        'tailrace_announce(bigint, bytea[], boolean)'
    ] LOOP
        EXECUTE format(
            'CREATE OR REPLACE FUNCTION %s(%s) RETURNS %s LANGUAGE plpgsql AS %L',
            split_part(retired, '(', 1),
            pg_get_function_arguments(retired::regprocedure),
            pg_get_function_result(retired::regprocedure),
            'BEGIN PERFORM tailrace_require(1); END'
        );
    END LOOP;
END IF;
-- Followers on older nodes read again, and so hear of it.
PERFORM pg_notify('tailrace', '0 *');

CREATE OR REPLACE FUNCTION tailrace_hash(key bytea) RETURNS integer LANGUAGE sql IMMUTABLE
AS $$ SELECT hashtext(encode(key, 'hex')) $$;

CREATE OR REPLACE FUNCTION tailrace_slot(key bytea) RETURNS integer LANGUAGE sql IMMUTABLE
AS $$ SELECT tailrace_hash(key) & 1023 $$;

-- Unpacks a list, for callers that cannot send an array. Four big-endian bytes stand before each item:
-- its length plus one, or zero for NULL.
CREATE OR REPLACE FUNCTION tailrace_list(packed bytea) RETURNS bytea[] LANGUAGE plpgsql STRICT AS $$
DECLARE
    items bytea[] := '{}';
    done integer := 0;
    size integer;
BEGIN
    WHILE done < length(packed) LOOP
        size := (get_byte(packed, done) << 24) + (get_byte(packed, done + 1) << 16)
            + (get_byte(packed, done + 2) << 8) + get_byte(packed, done + 3) - 1;
        items := array_append(items, CASE WHEN size >= 0 THEN substr(packed, done + 5, size) END);
        done := done + 4 + greatest(size, 0);
    END LOOP;
    RETURN items;
END $$;

-- The value of each key, or NULL, in the order asked.
CREATE OR REPLACE FUNCTION tailrace_get(known integer, keys bytea[]) RETURNS SETOF bytea LANGUAGE plpgsql STABLE
SET enable_seqscan = off SET plan_cache_mode = force_generic_plan AS $$
BEGIN
    PERFORM tailrace_require(known);
    RETURN QUERY SELECT (SELECT value FROM tailrace_entries WHERE key = wanted) FROM unnest(keys) AS wanted;
END $$;

CREATE OR REPLACE FUNCTION tailrace_scan(
    known integer, low bytea, high bytea, backwards boolean, max_entries bigint, max_bytes bigint
) RETURNS SETOF tailrace_entries LANGUAGE plpgsql STABLE
SET enable_seqscan = off SET enable_sort = off SET jit = off SET plan_cache_mode = force_generic_plan AS $$
DECLARE
    entries refcursor;
    entry tailrace_entries;
BEGIN
    PERFORM tailrace_require(known);
    IF backwards THEN
        OPEN entries NO SCROLL FOR SELECT * FROM tailrace_entries WHERE key >= low AND key < high ORDER BY key DESC;
    ELSE
        OPEN entries NO SCROLL FOR SELECT * FROM tailrace_entries WHERE key >= low AND key < high ORDER BY key;
    END IF;
    WHILE max_entries > 0 AND max_bytes > 0 LOOP
        FETCH entries INTO entry;
        EXIT WHEN NOT FOUND;
        RETURN NEXT entry;
        max_entries := max_entries - 1;
        max_bytes := max_bytes - length(entry.value);
    END LOOP;
    CLOSE entries;
END $$;

-- Locks keys, present or absent, until the statement commits. The whole store is locked instead if the
-- caller asks for that, or if the keys are more than the session's share of the server's lock table.
CREATE OR REPLACE FUNCTION tailrace_lock(read_keys bytea[], write_keys bytea[], whole_store boolean)
RETURNS void LANGUAGE plpgsql AS $$
DECLARE
    -- A few are left for the store, the transaction and a turn.
    most integer := current_setting('max_locks_per_transaction')::integer
        * coalesce(nullif(current_setting('tailrace.lock_shares', true), '')::integer, 1) - 8;
BEGIN
    -- At a stricter level, what follows would read from a snapshot that is older than the locks.
    IF current_setting('transaction_isolation') <> 'read committed' THEN
        RAISE 'Tailrace needs default_transaction_isolation to be "read committed"';
    END IF;
    IF NOT whole_store AND cardinality(read_keys) + cardinality(write_keys) > most THEN
        whole_store := (SELECT count(DISTINCT key) > most FROM unnest(read_keys || write_keys) AS key);
    END IF;
    IF whole_store THEN
        PERFORM pg_advisory_xact_lock(1953264128, 0);
        RETURN;
    END IF;
    PERFORM pg_advisory_xact_lock_shared(1953264128, 0);
    PERFORM CASE WHEN written THEN pg_advisory_xact_lock(1953264129, hash)
        ELSE pg_advisory_xact_lock_shared(1953264129, hash) END
    FROM (
        SELECT tailrace_hash(key) AS hash, bool_or(place > cardinality(read_keys)) AS written
        FROM unnest(read_keys || write_keys) WITH ORDINALITY AS keys (key, place)
        GROUP BY 1 ORDER BY 1
    ) AS locks;
END $$;

-- Waits until nobody else has a turn on the keys, and takes one for a second at most. Callers queue on
-- a lock, which is fair, and only the first in the queue polls.
CREATE OR REPLACE FUNCTION tailrace_take_turn(taker bigint, keys bytea[]) RETURNS void LANGUAGE plpgsql
SET lock_timeout = '5s' SET enable_seqscan = off SET plan_cache_mode = force_generic_plan AS $$
DECLARE
    slots integer[] := ARRAY(SELECT DISTINCT tailrace_slot(key) FROM unnest(keys) AS key);
BEGIN
    PERFORM pg_advisory_xact_lock(1953264130, queue)
    FROM (SELECT DISTINCT slot & 31 AS queue FROM unnest(slots) AS slot ORDER BY 1) AS queues;
    WHILE EXISTS (SELECT FROM tailrace_other_turns(taker, slots)) LOOP
        PERFORM pg_sleep(0.001);
    END LOOP;
    -- This waits out commits that are under way, so that what the taker reads next stays true.
    PERFORM tailrace_lock(keys, '{}', false);
    INSERT INTO tailrace_turns SELECT unnest(slots), taker, clock_timestamp() + interval '1 second'
    ON CONFLICT (slot) DO UPDATE SET holder = excluded.holder, ends_at = excluded.ends_at;
END $$;

-- The slots on which someone else has a turn. One that ends too far ahead is from before a change of the clock.
CREATE OR REPLACE FUNCTION tailrace_other_turns(caller bigint, slots integer[]) RETURNS SETOF integer
LANGUAGE plpgsql AS $$
BEGIN
    RETURN QUERY SELECT slot FROM tailrace_turns WHERE slot = ANY (slots) AND holder <> caller
    AND ends_at BETWEEN clock_timestamp() AND clock_timestamp() + interval '1 second';
END $$;

CREATE OR REPLACE FUNCTION tailrace_end_turn(taker bigint) RETURNS void LANGUAGE plpgsql SET jit = off AS $$
BEGIN
    -- A row that is locked is being taken over.
    UPDATE tailrace_turns SET holder = 0, ends_at = '-infinity'
    WHERE slot = ANY (ARRAY(SELECT slot FROM tailrace_turns WHERE holder = taker FOR UPDATE SKIP LOCKED));
END $$;

-- Tells listening nodes what changed. A payload is the writer's number, a space, and either `*` or the
-- first 48 bytes of up to 80 keys, in hex with commas between, which is below the limit of 8,000 bytes.
--
-- This is a statement of its own, after the commit. A transaction that notifies holds a lock on the whole
-- server from just before it commits until it has been synced and replicated, so commits could not overlap.
CREATE OR REPLACE FUNCTION tailrace_notify(writer bigint, keys bytea[], anything boolean) RETURNS void
LANGUAGE plpgsql AS $$
BEGIN
    PERFORM set_config('synchronous_commit', 'off', true);
    IF anything THEN
        PERFORM pg_notify('tailrace', writer || ' *');
    ELSE
        PERFORM pg_notify('tailrace', writer || ' ' || string_agg(encode(substr(key, 1, 48), 'hex'), ','))
        FROM unnest(keys) WITH ORDINALITY AS changed (key, place) GROUP BY (place - 1) / 80;
    END IF;
END $$;

-- Makes this session one that listens.
CREATE OR REPLACE FUNCTION tailrace_listen() RETURNS void LANGUAGE plpgsql AS $$
BEGIN
    PERFORM pg_advisory_lock_shared(1953264128, 2);
    LISTEN tailrace;
END $$;

-- Whether a notification may be heard. The error lets go of the lock at once.
CREATE OR REPLACE FUNCTION tailrace_has_listeners() RETURNS boolean LANGUAGE plpgsql AS $$
BEGIN
    IF pg_try_advisory_xact_lock(1953264128, 2) THEN
        RAISE 'nobody listens';
    END IF;
    RETURN true;
EXCEPTION WHEN raise_exception THEN
    RETURN false;
END $$;

-- Applies the writes if every key that was read still has the value that was read. NULL is an absent
-- value, in reads and in writes. It returns no rows if it did so, and otherwise the keys that have changed
-- or on which another writer has a turn.
CREATE OR REPLACE FUNCTION tailrace_commit(
    known integer, writer bigint, ends_turn boolean,
    read_keys bytea[], read_values bytea[],
    range_starts bytea[], range_ends bytea[],
    write_keys bytea[], write_values bytea[]
) RETURNS SETOF bytea LANGUAGE plpgsql
SET lock_timeout = '5s' SET enable_seqscan = off SET jit = off SET plan_cache_mode = force_generic_plan AS $$
DECLARE
    has_ranges boolean := cardinality(range_starts) > 0;
    -- Without writes no lock is needed: one snapshot in which all the reads hold is enough.
    has_writes boolean := has_ranges OR cardinality(write_keys) > 0;
BEGIN
    PERFORM tailrace_require(known);
    IF has_writes THEN
        PERFORM tailrace_lock(read_keys, write_keys, has_ranges);
    END IF;
    RETURN QUERY
        SELECT seen.key FROM unnest(read_keys, read_values) AS seen (key, value)
        WHERE seen.value IS DISTINCT FROM (SELECT value FROM tailrace_entries WHERE key = seen.key)
        UNION ALL
        SELECT key FROM unnest(write_keys) AS key WHERE tailrace_slot(key) = ANY (ARRAY(
            SELECT tailrace_other_turns(writer, ARRAY(SELECT tailrace_slot(unnest) FROM unnest(write_keys)))
        ));
    IF has_writes AND NOT FOUND THEN
        IF current_setting('synchronous_commit') = 'off' THEN
            PERFORM set_config('synchronous_commit', 'on', true);
        END IF;
        FOR place IN 1 .. cardinality(range_starts) LOOP
            DELETE FROM tailrace_entries WHERE key >= range_starts[place] AND key < range_ends[place];
        END LOOP;
        IF array_position(write_values, NULL) IS NOT NULL THEN
            DELETE FROM tailrace_entries WHERE key = ANY (ARRAY(
                SELECT key FROM unnest(write_keys, write_values) AS writes (key, value) WHERE value IS NULL
            ));
        END IF;
        INSERT INTO tailrace_entries
        SELECT * FROM unnest(write_keys, write_values) AS writes (key, value) WHERE value IS NOT NULL
        ON CONFLICT (key) DO UPDATE SET value = excluded.value;
    END IF;
    IF ends_turn THEN
        PERFORM tailrace_end_turn(writer);
    END IF;
END $$;

-- Adds to counters, in key order, without waiting for the disk.
CREATE OR REPLACE FUNCTION tailrace_count(known integer, keys bytea[], deltas bigint[]) RETURNS void
LANGUAGE plpgsql SET lock_timeout = '5s' AS $$
BEGIN
    PERFORM tailrace_require(known);
    -- A range delete takes rows in another order.
    PERFORM pg_advisory_xact_lock_shared(1953264128, 0), set_config('synchronous_commit', 'off', true);
    INSERT INTO tailrace_entries AS counter
    SELECT key, tailrace_counter(sum(delta)) FROM unnest(keys, deltas) AS counts (key, delta)
    GROUP BY key ORDER BY key
    ON CONFLICT (key) DO UPDATE SET value = tailrace_counter(
        encode(counter.value, 'escape')::numeric + encode(excluded.value, 'escape')::numeric
    );
END $$;

CREATE OR REPLACE FUNCTION tailrace_counter(total numeric) RETURNS bytea LANGUAGE sql IMMUTABLE
AS $$ SELECT decode(greatest(-9223372036854775808, least(total, 9223372036854775807))::text, 'escape') $$;

END
$install$
