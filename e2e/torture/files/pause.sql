-- A commit of entries waits here for as long as the harness has the lock that is named after its node.
CREATE FUNCTION torture_pause() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
  PERFORM pg_advisory_xact_lock_shared(77, hashtext(current_setting('application_name')));
  RETURN NULL;
END $$;

CREATE CONSTRAINT TRIGGER torture_pause AFTER INSERT ON entries
  DEFERRABLE INITIALLY DEFERRED FOR EACH ROW EXECUTE FUNCTION torture_pause();
