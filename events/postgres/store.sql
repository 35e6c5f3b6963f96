-- One database holds many logs. Nobody writes to a table directly: every write goes through a function below.

DO $$
DECLARE name text;
BEGIN
    FOREACH name IN ARRAY ARRAY['phasegate_agent', 'phasegate_reviewer', 'phasegate_auditor'] LOOP
        IF to_regrole(name) IS NULL THEN
            EXECUTE format('CREATE ROLE %I LOGIN', name);
        END IF;
    END LOOP;
END $$;

CREATE SCHEMA IF NOT EXISTS phasegate;

CREATE TABLE IF NOT EXISTS phasegate.logs (
    id text PRIMARY KEY,
    owner name,                               -- the one agent role that may use it
    seq bigint NOT NULL DEFAULT 0,
    hash text NOT NULL DEFAULT repeat('0', 64),
    waiting text[] NOT NULL DEFAULT '{}',     -- the subjects of events that still want an answer
    away boolean NOT NULL DEFAULT false       -- it lives in another store, or is still arriving
) WITH (fillfactor = 50);
-- `append` checks a new log's id. A constraint would be compiled and run again at every move of the head.
ALTER TABLE phasegate.logs DROP CONSTRAINT IF EXISTS logs_id_check;

CREATE TABLE IF NOT EXISTS phasegate.events (
    log text NOT NULL,
    seq bigint NOT NULL,
    id text NOT NULL,
    type text NOT NULL,
    line text NOT NULL,
    written_by name NOT NULL,
    written_at timestamptz NOT NULL DEFAULT now(),
    PRIMARY KEY (log, seq),
    UNIQUE (log, id)
);

CREATE TABLE IF NOT EXISTS phasegate.snapshots (log text PRIMARY KEY, state text NOT NULL);
CREATE TABLE IF NOT EXISTS phasegate.blobs (log text, id text, content bytea NOT NULL, PRIMARY KEY (log, id));
ALTER TABLE phasegate.blobs ADD COLUMN IF NOT EXISTS kept_at timestamptz NOT NULL DEFAULT now();

-- What the log's user says of each event type. `store init` fills it, and an unlisted type is no agent's.
CREATE TABLE IF NOT EXISTS phasegate.types (
    type text PRIMARY KEY,
    agent text NOT NULL,
    waits text CHECK (waits IN ('add', 'remove', 'clear')),
    wakes boolean NOT NULL
);
ALTER TABLE phasegate.types DROP CONSTRAINT IF EXISTS types_agent_check,
    ADD CONSTRAINT types_agent_check CHECK (agent IN ('always', 'first', 'system', 'never'));

CREATE OR REPLACE FUNCTION phasegate.refuse() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    RAISE insufficient_privilege USING MESSAGE = 'events are never changed or deleted';
END $$;

CREATE OR REPLACE TRIGGER append_only BEFORE UPDATE OR DELETE OR TRUNCATE ON phasegate.events
    FOR EACH STATEMENT EXECUTE FUNCTION phasegate.refuse();

-- The head and the snapshot. A log that a reviewer began goes to the first agent that knows its id.
CREATE OR REPLACE FUNCTION phasegate.load(log_id text, OUT seq bigint, OUT hash text, OUT state text)
LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    holder name;
BEGIN
    SELECT l.seq, l.hash, l.owner, s.state INTO seq, hash, holder, state
        FROM phasegate.logs l LEFT JOIN phasegate.snapshots s ON s.log = l.id WHERE l.id = log_id;
    IF FOUND AND NOT pg_has_role(session_user, 'phasegate_auditor', 'MEMBER') THEN
        IF holder IS NULL THEN
            UPDATE phasegate.logs SET owner = coalesce(owner, session_user) WHERE id = log_id RETURNING owner INTO holder;
        END IF;
        IF holder <> session_user THEN
            RAISE insufficient_privilege USING MESSAGE = 'this log belongs to another role';
        END IF;
    END IF;
END $$;

-- False if the head is not the expected one. Only the log's own row is locked.
CREATE OR REPLACE FUNCTION phasegate.append(log_id text, expected text, lines text[], snapshot text, moving boolean)
RETURNS boolean LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    reviews boolean := pg_has_role(session_user, 'phasegate_reviewer', 'MEMBER');
    head phasegate.logs;
    kind phasegate.types;
    line text;
    doc json;
    event record;
    wake boolean := false;
BEGIN
    IF expected = repeat('0', 64) THEN
        IF log_id !~ '^[0-9a-f]{32}$' THEN
            RAISE check_violation USING MESSAGE = 'a log''s id is 32 hexadecimal digits';
        END IF;
        INSERT INTO phasegate.logs (id, owner) VALUES (log_id, CASE WHEN NOT reviews THEN session_user END)
            ON CONFLICT DO NOTHING;
    END IF;
    SELECT * INTO head FROM phasegate.logs WHERE id = log_id AND (reviews OR owner = session_user) FOR UPDATE;
    IF NOT FOUND OR (moving AND NOT reviews) THEN
        RAISE insufficient_privilege USING MESSAGE = 'this role may not write to this log';
    ELSIF head.away AND moving IS NOT TRUE THEN
        RAISE object_not_in_prerequisite_state USING MESSAGE = 'this log has moved to another store';
    ELSIF head.hash IS DISTINCT FROM expected THEN
        RETURN false;
    END IF;
    FOREACH line IN ARRAY lines LOOP
        -- Escapes such as \u0000 are fine in a line, but not to PostgreSQL's JSON functions.
        doc := replace(line, E'\\u', E'\\t')::json;
        SELECT * INTO event FROM json_to_record(doc) AS e(log text, seq text, prev text, id text, type text);
        -- With a key given twice, a reader could see another type than the one checked here.
        IF ARRAY(SELECT json_object_keys(doc)) <> '{v,rules,log,seq,prev,id,time,type,session,actor,data}'
            OR strpos(line, E'\n') > 0 OR strpos(line, E'\r') > 0 OR length(line) > 32 * 2 ^ 20
            OR (event.log, event.seq, event.prev) IS DISTINCT FROM (log_id, (head.seq + 1)::text, head.hash) THEN
            RAISE check_violation USING MESSAGE = 'the line is no event, or its log, seq or prev is wrong';
        END IF;
        SELECT * INTO kind FROM phasegate.types WHERE type = event.type;
        IF NOT reviews AND (kind.agent = 'always' OR (kind.agent = 'first' AND head.seq = 0)
            -- The actor is compared as it is spelled, so that no reader can take it for another.
            OR (kind.agent = 'system'
                AND (doc -> 'actor')::text = '{"kind":"system","name":"phasegate","channel":"system"}')) IS NOT TRUE THEN
            RAISE insufficient_privilege USING MESSAGE = format('only a reviewer''s role may append %s', event.type);
        END IF;
        IF doc #>> '{data,login}' <> session_user::text AND moving IS NOT TRUE THEN
            RAISE insufficient_privilege USING MESSAGE = 'an event may name no login but its writer''s, which must be ASCII';
        END IF;
        head.seq := head.seq + 1;
        head.hash := encode(sha256(convert_to(line, 'UTF8')), 'hex');
        INSERT INTO phasegate.events VALUES (log_id, head.seq, event.id, event.type, line, session_user);
        IF kind.waits IS NOT NULL THEN
            head.waiting := CASE kind.waits
                WHEN 'add' THEN head.waiting || (doc #>> '{data,checkpoint}')
                WHEN 'remove' THEN array_remove(head.waiting, doc #>> '{data,checkpoint}')
                ELSE '{}' END;
        END IF;
        wake := wake OR kind.wakes IS NOT FALSE;
    END LOOP;
    UPDATE phasegate.logs SET seq = head.seq, hash = head.hash, waiting = head.waiting, away = moving IS TRUE WHERE id = log_id;
    -- An agent's snapshot is dropped, so that what `load` returns can be trusted.
    IF reviews AND snapshot IS NOT NULL THEN
        INSERT INTO phasegate.snapshots VALUES (log_id, snapshot) ON CONFLICT (log) DO UPDATE SET state = snapshot;
    END IF;
    -- Commits that notify queue behind one lock for the whole server, so the everyday events do not.
    IF wake THEN
        PERFORM pg_notify('phasegate_' || log_id, '');
    END IF;
    RETURN true;
END $$;

CREATE OR REPLACE FUNCTION phasegate.keep(log_id text, blob_id text, bytes bytea)
RETURNS void LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    IF NOT pg_has_role(session_user, 'phasegate_reviewer', 'MEMBER')
        AND NOT EXISTS (SELECT FROM phasegate.logs WHERE id = log_id AND owner = session_user) THEN
        RAISE insufficient_privilege USING MESSAGE = 'this role may not write to this log';
    END IF;
    INSERT INTO phasegate.blobs VALUES (log_id, blob_id, bytes) ON CONFLICT (log, id) DO UPDATE SET kept_at = now();
END $$;

-- A blob is kept just before the event that names it is appended, so a young one always stays.
CREATE OR REPLACE FUNCTION phasegate.prune(log_id text, blob_ids text[], before timestamptz)
RETURNS TABLE (id text, size integer) LANGUAGE sql SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS $$
    DELETE FROM phasegate.blobs b
        WHERE b.log = log_id AND b.id = ANY(blob_ids) AND b.kept_at < least(before, now() - interval '1 hour')
        RETURNING b.id, octet_length(b.content);
$$;

CREATE OR REPLACE FUNCTION phasegate.knows(event_type text)
RETURNS boolean LANGUAGE sql STABLE SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS $$
    SELECT EXISTS (SELECT FROM phasegate.types WHERE type = event_type);
$$;

CREATE OR REPLACE FUNCTION phasegate.set_away(log_id text, is_away boolean)
RETURNS void LANGUAGE sql SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS $$
    UPDATE phasegate.logs SET away = is_away WHERE id = log_id;
$$;

DO $$
DECLARE name text;
BEGIN
    FOREACH name IN ARRAY ARRAY['logs', 'events', 'blobs'] LOOP
        EXECUTE format('ALTER TABLE phasegate.%I ENABLE ROW LEVEL SECURITY', name);
        EXECUTE format('DROP POLICY IF EXISTS everything ON phasegate.%I', name);
        EXECUTE format('DROP POLICY IF EXISTS own ON phasegate.%I', name);
        EXECUTE format('CREATE POLICY everything ON phasegate.%I FOR SELECT TO phasegate_auditor USING (true)', name);
        EXECUTE format('CREATE POLICY own ON phasegate.%I FOR SELECT TO phasegate_agent USING (%s)', name, CASE name
            WHEN 'logs' THEN 'owner = session_user' ELSE 'EXISTS (SELECT FROM phasegate.logs l WHERE l.id = log)' END);
    END LOOP;
    IF NOT pg_has_role('phasegate_reviewer', 'phasegate_auditor', 'MEMBER') THEN
        GRANT phasegate_auditor TO phasegate_reviewer;
    END IF;
END $$;

REVOKE ALL ON ALL TABLES IN SCHEMA phasegate FROM PUBLIC, phasegate_agent, phasegate_reviewer, phasegate_auditor;
REVOKE ALL ON ALL FUNCTIONS IN SCHEMA phasegate FROM PUBLIC;
GRANT USAGE ON SCHEMA phasegate TO phasegate_agent, phasegate_auditor;
GRANT SELECT ON phasegate.logs, phasegate.events, phasegate.blobs TO phasegate_agent, phasegate_auditor;
GRANT EXECUTE ON FUNCTION phasegate.load, phasegate.knows TO phasegate_agent, phasegate_auditor;
GRANT EXECUTE ON FUNCTION phasegate.append, phasegate.keep TO phasegate_agent, phasegate_reviewer;
GRANT EXECUTE ON FUNCTION phasegate.set_away, phasegate.prune TO phasegate_reviewer;
