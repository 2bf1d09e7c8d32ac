-- A dump of a database in format 1, with one row waiting. Every release must go on from it.
BEGIN TRANSACTION;
CREATE TABLE t (entity TEXT, ts INTEGER, v INTEGER, "total" INTEGER DEFAULT (NULL/*calculated*/), "rising" BOOLEAN DEFAULT (NULL/*calculated*/));
INSERT INTO "t" VALUES('a',1,1,1,0);
INSERT INTO "t" VALUES('a',2,2,3,1);
INSERT INTO "t" VALUES('a',3,4,NULL,NULL);
CREATE TABLE x_calc_columns (
  target_table TEXT NOT NULL COLLATE NOCASE,
  col TEXT NOT NULL COLLATE NOCASE,
  script TEXT NOT NULL,
  version INTEGER NOT NULL DEFAULT 1,
  enabled BOOLEAN NOT NULL DEFAULT 1,
  type TEXT NOT NULL,
  trigger_cols TEXT,
  on_events TEXT,
  PRIMARY KEY (target_table, col)
);
INSERT INTO "x_calc_columns" VALUES('t','total','state.total = (state.total or 0) + row.v return state.total',1,1,'int',NULL,NULL);
INSERT INTO "x_calc_columns" VALUES('t','rising','return row.v > (prev.v or math.huge)',1,1,'bool','["v"]',NULL);
CREATE TABLE x_calc_format (version INTEGER NOT NULL);
INSERT INTO "x_calc_format" VALUES(1);
CREATE TABLE "x_calc_log_t" (id INTEGER PRIMARY KEY);
INSERT INTO "x_calc_log_t" VALUES(3);
CREATE TABLE x_calc_state (
  target_table TEXT NOT NULL COLLATE NOCASE,
  entity,
  prev TEXT NOT NULL,
  state TEXT NOT NULL,
  UNIQUE (target_table, entity)
);
INSERT INTO "x_calc_state" VALUES('t','a','{"entity":"a","rising":true,"total":3,"ts":2,"v":2}','{"total":{"total":3}}');
CREATE TABLE x_re_cursors (key TEXT NOT NULL PRIMARY KEY COLLATE NOCASE, state_keys TEXT NOT NULL);
INSERT INTO "x_re_cursors" VALUES('calc/t','{"total":["total"]}');
CREATE INDEX "x_calc_rowids_t" ON "t" (0) WHERE 0;
CREATE TRIGGER "x_calc_insert_t" AFTER insert ON "t" BEGIN INSERT INTO "x_calc_log_t" (id) SELECT NEW._rowid_ WHERE NOT EXISTS (SELECT 1 FROM "x_calc_log_t" WHERE id = NEW._rowid_); END;
CREATE TRIGGER "x_calc_update_t" AFTER update ON "t" BEGIN INSERT INTO "x_calc_log_t" (id) SELECT NEW._rowid_ WHERE NOT EXISTS (SELECT 1 FROM "x_calc_log_t" WHERE id = NEW._rowid_); END;
COMMIT;
