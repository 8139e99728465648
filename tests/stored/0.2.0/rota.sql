BEGIN TRANSACTION;
CREATE TABLE advisors (
	user_id INTEGER NOT NULL, 
	rota JSON NOT NULL, 
	capacity INTEGER NOT NULL, 
	presence VARCHAR(32) NOT NULL, 
	presence_since DATETIME NOT NULL, 
	free_since DATETIME NOT NULL, on_duty_until DATETIME, rota_news TEXT, feed_hash TEXT, 
	CONSTRAINT pk_advisors PRIMARY KEY (user_id), 
	CONSTRAINT fk_advisors_user_id FOREIGN KEY(user_id) REFERENCES users (id)
);
INSERT INTO "advisors" VALUES(4,'{}',1,'on','2027-01-04 17:07:03.480837','2027-01-04 17:07:03.480837','2027-01-18 13:00:00.000000','admin has changed your shifts for the week of 18 January. Times are in UTC.
Monday 18 January: 09:00-13:00. It was off.
Tuesday 19 January: 09:00-13:00. It was off.','4fe917ceade63e0c209b145f217848e2c725807df9cbcb79a416538d54603979');
INSERT INTO "advisors" VALUES(6,'{}',1,'on','2027-01-04 17:07:07.887117','2027-01-04 17:07:08.350980',NULL,NULL,'3c29964b2c8adc396c83b9e8eca143c64ea60b4a094821a7c30fd3324e5f2523');
CREATE TABLE alembic_version (
	version_num VARCHAR(32) NOT NULL, 
	CONSTRAINT alembic_version_pkc PRIMARY KEY (version_num)
);
INSERT INTO "alembic_version" VALUES('0020');
CREATE TABLE alert_addresses (
	team_id INTEGER NOT NULL, 
	name TEXT NOT NULL, 
	channel VARCHAR(32) NOT NULL, 
	target TEXT NOT NULL, 
	sealed BLOB NOT NULL, 
	CONSTRAINT pk_alert_addresses PRIMARY KEY (team_id, name), 
	CONSTRAINT fk_alert_addresses_team_id FOREIGN KEY(team_id) REFERENCES teams (id)
);
INSERT INTO "alert_addresses" VALUES(1,'webhook','webhook','https://example.com…',X'67414141414142724F394736796149693273334E593570537245454D62725A7A384F514A797769694A6B51793447695F6471344B514E6D57776F784A545677315057704E776F435449724F4B79686B4E30714B5A596C384E7566584867797070714230626371384F6534344345677A7371676D392D7134456E3376326B6D315931506552534E396B69715F46');
CREATE TABLE alert_rules (
	id INTEGER NOT NULL, 
	team_id INTEGER, 
	job_id CHAR(32), 
	for_desk BOOLEAN NOT NULL, 
	events JSON NOT NULL, 
	limits JSON NOT NULL, 
	timed BOOLEAN NOT NULL, 
	figure JSON, 
	channel VARCHAR(32) NOT NULL, 
	target TEXT NOT NULL, 
	sealed BLOB, 
	imported BOOLEAN NOT NULL, topic_id INTEGER, address TEXT, 
	CONSTRAINT pk_alert_rules PRIMARY KEY (id), 
	CONSTRAINT fk_alert_rules_job_id FOREIGN KEY(job_id) REFERENCES jobs (id), 
	CONSTRAINT fk_alert_rules_team_id FOREIGN KEY(team_id) REFERENCES teams (id)
);
INSERT INTO "alert_rules" VALUES(1,1,NULL,0,'["failed", "lost", "missed", "recovered"]','{}',0,'null','webhook','https://example.com…',X'67414141414142724F394736796149693273334E593570537245454D62725A7A384F514A797769694A6B51793447695F6471344B514E6D57776F784A545677315057704E776F435449724F4B79686B4E30714B5A596C384E7566584867797070714230626371384F6534344345677A7371676D392D7134456E3376326B6D315931506552534E396B69715F46',0,NULL,'webhook');
INSERT INTO "alert_rules" VALUES(2,1,'d4122ddc80964d02ba35010ecd66a838',0,'["succeeded"]','{}',0,'null','email','admin@example.com',NULL,0,NULL,NULL);
CREATE TABLE applies (
	id INTEGER NOT NULL PRIMARY KEY AUTOINCREMENT, 
	source TEXT NOT NULL, 
	created_at DATETIME NOT NULL, 
	counts TEXT NOT NULL, 
	summary JSON NOT NULL, 
	team_id INTEGER NOT NULL, 
	author_id INTEGER NOT NULL, 
	"commit" TEXT, 
	applied_at DATETIME, 
	definitions JSON, 
	CONSTRAINT fk_applies_team_id FOREIGN KEY(team_id) REFERENCES teams (id), 
	CONSTRAINT fk_applies_author_id FOREIGN KEY(author_id) REFERENCES users (id)
);
INSERT INTO "applies" VALUES(1,'team-private','2027-01-04 17:07:03.480837','1 to create','{"team": "main", "source": "team-private", "create": ["coded"], "update": [], "delete": [], "drift": [], "missing_secrets": [], "missing_addresses": [], "obstacles": [], "warnings": [], "approval": "coded: It has no time limit, so a run that hangs goes on for ever.", "counts": "1 to create", "steps": [{"kind": "job", "name": "coded", "action": "create", "file": "jobs.yaml", "line": 1, "changes": [{"field": "command", "old": null, "new": "echo team-private"}, {"field": "timeout", "old": null, "new": null}], "drift": [], "is_drift": false, "note": "It has no time limit, so a run that hangs goes on for ever."}], "fingerprint": "ae6543a1d8379efe61bbfd7016a24eae"}',1,2,NULL,NULL,'{"files": [{"name": "jobs.yaml", "text": "jobs: [{name: coded, command: echo team-private, timeout: null}]"}], "source": "team-private", "commit": null, "team": null, "prune": false, "overwrite": false, "fingerprint": null}');
CREATE TABLE approvals (
	id INTEGER NOT NULL, 
	team_id INTEGER NOT NULL, 
	job_id CHAR(32), 
	version INTEGER, 
	run_id INTEGER, 
	secret_name TEXT, 
	variable_name TEXT, 
	sealed BLOB, 
	batch INTEGER, 
	admin_only BOOLEAN NOT NULL, 
	why TEXT NOT NULL, 
	asker_id INTEGER NOT NULL, 
	asked_at DATETIME NOT NULL, 
	verdict VARCHAR(32) NOT NULL, 
	decided_by TEXT, 
	decided_at DATETIME, 
	reason TEXT, apply_id INTEGER, token_scope VARCHAR(32) DEFAULT 'full' NOT NULL, token_team_id INTEGER, token_maker_id INTEGER, deletes BOOLEAN DEFAULT 0 NOT NULL, 
	CONSTRAINT pk_approvals PRIMARY KEY (id), 
	CONSTRAINT fk_approvals_asker_id FOREIGN KEY(asker_id) REFERENCES users (id), 
	CONSTRAINT fk_approvals_job_id FOREIGN KEY(job_id) REFERENCES jobs (id), 
	CONSTRAINT fk_approvals_team_id FOREIGN KEY(team_id) REFERENCES teams (id)
);
INSERT INTO "approvals" VALUES(1,1,'9ac4367518e249c2a79ffa5669a556d6',4,NULL,NULL,NULL,NULL,NULL,1,'It has no time limit, so a run that hangs goes on for ever.',2,'2027-01-04 17:07:03.480837','pending',NULL,NULL,NULL,NULL,'full',NULL,NULL,0);
INSERT INTO "approvals" VALUES(2,1,NULL,NULL,NULL,NULL,NULL,NULL,NULL,1,'coded: It has no time limit, so a run that hangs goes on for ever.',2,'2027-01-04 17:07:03.480837','pending',NULL,NULL,NULL,1,'full',NULL,NULL,0);
INSERT INTO "approvals" VALUES(3,1,'af52718c954f41b9a15523a1cb08ebf7',1,NULL,NULL,NULL,NULL,2,1,'It has no time limit, so a run that hangs goes on for ever.',2,'2027-01-04 17:07:07.198663','pending',NULL,NULL,NULL,NULL,'full',NULL,NULL,0);
CREATE TABLE artifact_chunks (
	attempt_id INTEGER NOT NULL, 
	number INTEGER NOT NULL, 
	start INTEGER NOT NULL, 
	data BLOB NOT NULL, 
	CONSTRAINT pk_artifact_chunks PRIMARY KEY (attempt_id, number, start), 
	CONSTRAINT fk_artifact_chunks_attempt_id FOREIGN KEY(attempt_id) REFERENCES attempts (id) ON DELETE CASCADE
);
INSERT INTO "artifact_chunks" VALUES(3,1,0,X'6B657074');
CREATE TABLE artifacts (
	attempt_id INTEGER NOT NULL, 
	number INTEGER NOT NULL, 
	name TEXT NOT NULL, 
	size INTEGER NOT NULL, 
	is_masked BOOLEAN NOT NULL, 
	CONSTRAINT pk_artifacts PRIMARY KEY (attempt_id, number), 
	CONSTRAINT fk_artifacts_attempt_id FOREIGN KEY(attempt_id) REFERENCES attempts (id) ON DELETE CASCADE
);
INSERT INTO "artifacts" VALUES(3,1,'report.txt',4,0);
CREATE TABLE assignments (
	id INTEGER NOT NULL, 
	query_number INTEGER NOT NULL, 
	advisor_id INTEGER NOT NULL, 
	state VARCHAR(32) NOT NULL, 
	offered_at DATETIME NOT NULL, 
	started_at DATETIME, 
	due_at DATETIME NOT NULL, 
	extended BOOLEAN NOT NULL, 
	ended_at DATETIME, rating INTEGER, 
	CONSTRAINT pk_assignments PRIMARY KEY (id), 
	CONSTRAINT fk_assignments_advisor_id FOREIGN KEY(advisor_id) REFERENCES users (id), 
	CONSTRAINT fk_assignments_query_number FOREIGN KEY(query_number) REFERENCES queries (number)
);
INSERT INTO "assignments" VALUES(1,1,4,'in_progress','2027-01-04 17:07:03.480837','2027-01-04 17:07:03.480837','2027-01-04 17:37:03.480837',0,NULL,NULL);
INSERT INTO "assignments" VALUES(2,4,6,'resolved','2027-01-04 17:07:08.218010','2027-01-04 17:07:08.238605','2027-01-04 17:37:08.238605',0,'2027-01-04 17:07:08.264318',5);
INSERT INTO "assignments" VALUES(3,5,6,'snoozed','2027-01-04 17:07:08.330254','2027-01-04 17:07:08.344376','2027-01-04 17:37:08.344376',0,'2027-01-04 17:07:08.350980',NULL);
CREATE TABLE attempts (
	id INTEGER NOT NULL, 
	run_id INTEGER NOT NULL, 
	number INTEGER NOT NULL, 
	worker TEXT NOT NULL, 
	state VARCHAR(32) NOT NULL, 
	reason TEXT, 
	started_at DATETIME NOT NULL, 
	finished_at DATETIME, 
	exit_code INTEGER, 
	callback TEXT, 
	answer_by DATETIME, 
	progress TEXT, 
	output_removed BOOLEAN NOT NULL, 
	CONSTRAINT pk_attempts PRIMARY KEY (id), 
	CONSTRAINT fk_attempts_run_id FOREIGN KEY(run_id) REFERENCES runs (id) ON DELETE CASCADE, 
	CONSTRAINT uq_attempts_run_id_number UNIQUE (run_id, number)
);
INSERT INTO "attempts" VALUES(1,1,1,'worker','succeeded',NULL,'2027-01-04 17:07:02.480837','2027-01-04 17:07:02.480837',0,NULL,NULL,NULL,0);
INSERT INTO "attempts" VALUES(2,2,1,'worker','failed','It went wrong.','2027-01-04 17:07:03.480837','2027-01-04 17:07:03.480837',1,NULL,NULL,NULL,0);
INSERT INTO "attempts" VALUES(3,5,1,'worker','succeeded',NULL,'2027-01-04 17:07:07.408498','2027-01-04 17:07:07.445061',0,NULL,NULL,NULL,0);
INSERT INTO "attempts" VALUES(4,7,1,'worker','succeeded',NULL,'2027-01-04 17:07:07.448375','2027-01-04 17:07:07.482863',0,NULL,NULL,NULL,0);
INSERT INTO "attempts" VALUES(5,8,1,'worker','succeeded',NULL,'2027-01-04 17:07:07.448375','2027-01-04 17:07:07.484925',0,NULL,NULL,NULL,0);
INSERT INTO "attempts" VALUES(6,9,1,'a ping','failed','Exit code 3.','2027-01-04 17:07:07.530342','2027-01-04 17:07:07.530342',3,NULL,'2027-01-05 17:07:07.530342',NULL,0);
INSERT INTO "attempts" VALUES(7,10,1,'worker','succeeded',NULL,'2027-01-04 17:07:07.620973','2027-01-04 17:07:07.626466',0,NULL,NULL,NULL,0);
INSERT INTO "attempts" VALUES(8,11,1,'worker','lost','It went wrong.','2027-01-04 17:07:07.671630','2027-01-04 17:07:07.721711',NULL,NULL,NULL,NULL,0);
CREATE TABLE audit (
	id INTEGER NOT NULL, 
	at DATETIME NOT NULL, 
	actor TEXT NOT NULL, 
	action TEXT NOT NULL, 
	subject TEXT NOT NULL, 
	detail TEXT NOT NULL, 
	team_id INTEGER, 
	job_id CHAR(32), 
	CONSTRAINT pk_audit PRIMARY KEY (id), 
	CONSTRAINT fk_audit_team_id FOREIGN KEY(team_id) REFERENCES teams (id)
);
INSERT INTO "audit" VALUES(1,'2027-01-04 17:07:06.453596','tests','team.created','main','',1,NULL);
INSERT INTO "audit" VALUES(2,'2027-01-04 17:07:06.453596','tests','person.added','admin@example.com','roles: admin, advisor, developer, manager; teams: main',NULL,NULL);
INSERT INTO "audit" VALUES(3,'2027-01-04 17:07:06.481102','tests','person.added','author@example.com','roles: developer; teams: main',NULL,NULL);
INSERT INTO "audit" VALUES(4,'2027-01-04 17:07:01.480837','admin@example.com','secret.set','KEY','',1,NULL);
INSERT INTO "audit" VALUES(5,'2027-01-04 17:07:01.480837','admin@example.com','job.created','main/job','',1,'9ac4367518e249c2a79ffa5669a556d6');
INSERT INTO "audit" VALUES(6,'2027-01-04 17:07:01.480837','admin@example.com','job.shared','main/job','with admin@example.com',1,'9ac4367518e249c2a79ffa5669a556d6');
INSERT INTO "audit" VALUES(7,'2027-01-04 17:07:01.480837','admin@example.com','job.trigger_url_added','main/job','team-private: {"has_secret": true, "parameters": {}, "filter": {"a": ["b"]}, "business_date": null, "release_dependants": false}',1,'9ac4367518e249c2a79ffa5669a556d6');
INSERT INTO "audit" VALUES(8,'2027-01-04 17:07:01.480837','admin@example.com','service_account.added','service:main/team-private','',1,NULL);
INSERT INTO "audit" VALUES(9,'2027-01-04 17:07:01.480837','admin@example.com','token.created','service:main/team-private','team-private (scope full, expires 2027-01-11T17:07:01.480Z)',1,NULL);
INSERT INTO "audit" VALUES(10,'2027-01-04 17:07:01.480837','admin@example.com','job.edited','main/job','version 2: description',1,'9ac4367518e249c2a79ffa5669a556d6');
INSERT INTO "audit" VALUES(11,'2027-01-04 17:07:02.480837','admin@example.com','job.run','main/job','run 1, for 2027-01-04T17:07:02.480Z, with COUNT=1, DRY_RUN=false',1,'9ac4367518e249c2a79ffa5669a556d6');
INSERT INTO "audit" VALUES(12,'2027-01-04 17:07:02.480837','admin@example.com','job.edited','main/job','version 3: description',1,'9ac4367518e249c2a79ffa5669a556d6');
INSERT INTO "audit" VALUES(13,'2027-01-04 17:07:03.480837','admin@example.com','job.run','main/job','run 2, for 2027-01-04T17:07:03.480Z, with COUNT=1, DRY_RUN=false',1,'9ac4367518e249c2a79ffa5669a556d6');
INSERT INTO "audit" VALUES(14,'2027-01-04 17:07:03.480837','author@example.com','job.edited','main/job','version 4: timeout',1,'9ac4367518e249c2a79ffa5669a556d6');
INSERT INTO "audit" VALUES(15,'2027-01-04 17:07:03.480837','admin@example.com','resource.created','key','1 unit',1,NULL);
INSERT INTO "audit" VALUES(16,'2027-01-04 17:07:03.480837','admin@example.com','calendar.created','days','holidays: DE; added 0 dates; removed 0 dates',NULL,NULL);
INSERT INTO "audit" VALUES(17,'2027-01-04 17:07:03.480837','admin@example.com','alert.address_set','webhook','webhook https://example.com…',1,NULL);
INSERT INTO "audit" VALUES(18,'2027-01-04 17:07:03.480837','admin@example.com','alert.added','webhook https://example.com…','failed, lost, missed, recovered',1,NULL);
INSERT INTO "audit" VALUES(19,'2027-01-04 17:07:03.480837','admin@example.com','global.set','KEY','team-private',1,NULL);
INSERT INTO "audit" VALUES(20,'2027-01-04 17:07:03.480837','admin@example.com','report.asked','Runs report, 5 Dec 2026 17:07 to 4 Jan 2027 17:07 UTC','',NULL,NULL);
INSERT INTO "audit" VALUES(21,'2027-01-04 17:07:03.480837','admin@example.com','job.backfilled','main/job','1 slots from 2020-01-01T00:00:00.000Z to 2020-01-02T00:00:00.000Z',1,'9ac4367518e249c2a79ffa5669a556d6');
INSERT INTO "audit" VALUES(22,'2027-01-04 17:07:03.480837','admin@example.com','job.backfill_cancelled','main/job','backfill 1',1,'9ac4367518e249c2a79ffa5669a556d6');
INSERT INTO "audit" VALUES(23,'2027-01-04 17:07:06.972945','tests','person.added','holder@example.com','roles: advisor; teams: none',NULL,NULL);
INSERT INTO "audit" VALUES(24,'2027-01-04 17:07:03.480837','admin@example.com','desk.topic_saved','Billing','30 minutes; any advisor',NULL,NULL);
INSERT INTO "audit" VALUES(25,'2027-01-04 17:07:03.480837','admin@example.com','desk.settings_changed','Help desk','first_reply_hours, colour',NULL,NULL);
INSERT INTO "audit" VALUES(26,'2027-01-04 17:07:03.480837','author@example.com','definitions.proposed','team-private','apply 1; 1 to create',1,NULL);
INSERT INTO "audit" VALUES(27,'2027-01-04 17:07:03.480837','author@example.com','import.started','pasted text','',1,NULL);
INSERT INTO "audit" VALUES(28,'2027-01-04 17:07:07.198663','author@example.com','job.created','main/imported','',1,'af52718c954f41b9a15523a1cb08ebf7');
INSERT INTO "audit" VALUES(29,'2027-01-04 17:07:07.198663','author@example.com','job.created','main/elsewhere','',1,'42b6584677224ebf924dc72fe072a2f9');
INSERT INTO "audit" VALUES(30,'2027-01-04 17:07:07.209827','tests','machine.token_created','pool dmz','',NULL,NULL);
INSERT INTO "audit" VALUES(31,'2027-01-04 17:07:03.480837','tests','machine.enrolled','app1','pool dmz, from 127.0.0.1',NULL,NULL);
INSERT INTO "audit" VALUES(32,'2027-01-04 17:07:07.218667','tests','machine.token_created','pool dmz','',NULL,NULL);
INSERT INTO "audit" VALUES(33,'2027-01-04 17:07:03.480837','admin@example.com','desk.rota_published','holder@example.com','the week of 18 January',NULL,NULL);
INSERT INTO "audit" VALUES(34,'2027-01-04 17:07:03.480837','holder@example.com','desk.feed_created','holder@example.com','',NULL,NULL);
INSERT INTO "audit" VALUES(35,'2027-01-04 17:07:03.480837','admin@example.com','desk.reply_saved','Hello','',NULL,NULL);
INSERT INTO "audit" VALUES(36,'2027-01-04 17:07:03.480837','admin@example.com','desk.time_off_added','holder@example.com','2027-01-06T17:07:03.480Z to 2027-01-07T17:07:03.480Z',NULL,NULL);
INSERT INTO "audit" VALUES(37,'2027-01-04 17:07:07.323243','tests','token.created','admin@example.com','t (scope full, never expires)',NULL,NULL);
INSERT INTO "audit" VALUES(38,'2027-01-04 17:07:07.335597','admin@example.com','job.created','main/night','',1,'d4122ddc80964d02ba35010ecd66a838');
INSERT INTO "audit" VALUES(39,'2027-01-04 17:07:07.345932','admin@example.com','job.created','main/extract','',1,'bd3a120228424e3196654c25c828bf70');
INSERT INTO "audit" VALUES(40,'2027-01-04 17:07:07.357424','admin@example.com','job.created','main/load','',1,'1e51d91e78c1476a997f7d047540a171');
INSERT INTO "audit" VALUES(41,'2027-01-04 17:07:07.372628','admin@example.com','global.set','OPEN','no',1,NULL);
INSERT INTO "audit" VALUES(42,'2027-01-04 17:07:07.380957','admin@example.com','job.created','main/publish','',1,'437fa4dae4c441e787a55e80bdfe1330');
INSERT INTO "audit" VALUES(43,'2027-01-04 17:07:07.388861','admin@example.com','alert.added','email admin@example.com','succeeded',1,'d4122ddc80964d02ba35010ecd66a838');
INSERT INTO "audit" VALUES(44,'2027-01-04 17:07:07.396747','admin@example.com','job.run','main/night','run 4, for 2027-01-04T17:07:07.396Z, with the business date 2026-12-31',1,'d4122ddc80964d02ba35010ecd66a838');
INSERT INTO "audit" VALUES(45,'2027-01-04 17:07:07.513137','admin@example.com','job.created','main/outside','',1,'f4bf2157867e4c01bac4b0b66c823111');
INSERT INTO "audit" VALUES(46,'2027-01-04 17:07:07.521720','admin@example.com','job.ping_url_added','main/outside','cron',1,'f4bf2157867e4c01bac4b0b66c823111');
INSERT INTO "audit" VALUES(47,'2027-01-04 17:07:07.597061','admin@example.com','job.created','main/deploy','',1,'44f258d8dfd34f2a9b0c578243dbc6ff');
INSERT INTO "audit" VALUES(48,'2027-01-04 17:07:07.605549','admin@example.com','job.trigger_url_added','main/deploy','git: {"has_secret": false, "parameters": {"COMMIT": "after"}, "filter": {}, "business_date": null, "release_dependants": false}',1,'44f258d8dfd34f2a9b0c578243dbc6ff');
INSERT INTO "audit" VALUES(49,'2027-01-04 17:07:07.611184','trigger “git”','job.run','main/deploy','run 10, with COMMIT=a',1,'44f258d8dfd34f2a9b0c578243dbc6ff');
INSERT INTO "audit" VALUES(50,'2027-01-04 17:07:07.631586','admin@example.com','resource.created','ledger','1 unit',1,NULL);
INSERT INTO "audit" VALUES(51,'2027-01-04 17:07:07.649103','admin@example.com','job.created','main/holds','',1,'9f6585097fb54e7a8dea4162b6c67d08');
INSERT INTO "audit" VALUES(52,'2027-01-04 17:07:07.660129','admin@example.com','job.run','main/holds','run 11, for 2027-01-04T17:07:07.660Z',1,'9f6585097fb54e7a8dea4162b6c67d08');
INSERT INTO "audit" VALUES(53,'2027-01-04 17:07:07.689273','admin@example.com','job.created','main/waits','',1,'ad49db86865248f29b06d51c8dde2762');
INSERT INTO "audit" VALUES(54,'2027-01-04 17:07:07.700891','admin@example.com','job.run','main/waits','run 12, for 2027-01-04T17:07:07.700Z',1,'ad49db86865248f29b06d51c8dde2762');
INSERT INTO "audit" VALUES(55,'2027-01-04 17:07:07.734665','admin@example.com','job.created','main/quiet','',1,'d91afda503b045a1bd3b04580c446689');
INSERT INTO "audit" VALUES(56,'2027-01-04 17:07:07.746775','admin@example.com','job.silenced','main/quiet','Known (until 2027-10-31T17:07:07.730Z)',1,'d91afda503b045a1bd3b04580c446689');
INSERT INTO "audit" VALUES(57,'2027-01-04 17:07:07.804020','admin@example.com','alert.acknowledged','main/outside missed its deadline','Mine',1,'f4bf2157867e4c01bac4b0b66c823111');
INSERT INTO "audit" VALUES(58,'2027-01-04 17:07:07.813491','admin@example.com','system.maintenance_declared','dmz','2027-01-04T17:07:07.813Z to 2027-10-31T17:07:07.730Z: New disks',NULL,NULL);
INSERT INTO "audit" VALUES(59,'2027-01-04 17:07:07.824956','admin@example.com','system.pool_limited','dmz','5',NULL,NULL);
INSERT INTO "audit" VALUES(60,'2027-01-04 17:07:07.831687','admin@example.com','system.keeping_changed','days kept','timings: 30',NULL,NULL);
INSERT INTO "audit" VALUES(61,'2027-01-04 17:07:07.848929','admin@example.com','calendar.created','gone','holidays: none; added 2026-12-31; removed 0 dates',NULL,NULL);
INSERT INTO "audit" VALUES(62,'2027-01-04 17:07:07.730670','admin@example.com','calendar.deleted','gone','holidays: none; listed 2026-12-31',NULL,NULL);
INSERT INTO "audit" VALUES(63,'2027-01-04 17:07:07.856860','tests','team.granted','main','pool dmz, in a sandbox, with /srv/in (read-only), /srv/out (writable)',1,NULL);
INSERT INTO "audit" VALUES(64,'2027-01-04 17:07:07.865838','admin@example.com','job.created','main/on-app1','',1,'7c28df570e1445f09746d137cc1122b7');
INSERT INTO "audit" VALUES(65,'2027-01-04 17:07:07.856860','admin@example.com','sign_on.group_mapped','ops','operator main',NULL,NULL);
INSERT INTO "audit" VALUES(66,'2027-01-04 17:07:07.876781','tests','person.added','invited@example.com','roles: developer; teams: main (viewer at most)',NULL,NULL);
INSERT INTO "audit" VALUES(67,'2027-01-04 17:07:07.883485','tests','token.created','admin@example.com','t (scope read, team main, never expires)',NULL,NULL);
INSERT INTO "audit" VALUES(68,'2027-01-04 17:07:07.887300','tests','person.added','answerer@example.com','roles: advisor; teams: none',NULL,NULL);
INSERT INTO "audit" VALUES(69,'2027-01-04 17:07:07.896271','tests','token.created','answerer@example.com','t (scope full, never expires)',NULL,NULL);
INSERT INTO "audit" VALUES(70,'2027-01-04 17:07:07.897778','answerer@example.com','desk.feed_created','answerer@example.com','',NULL,NULL);
INSERT INTO "audit" VALUES(71,'2027-01-04 17:07:07.901261','admin@example.com','desk.topic_saved','Post','30 minutes; answerer',NULL,NULL);
INSERT INTO "audit" VALUES(72,'2027-01-04 17:07:07.918163','admin@example.com','desk.settings_changed','the public page','logo',NULL,NULL);
INSERT INTO "audit" VALUES(73,'2027-01-04 17:07:07.926779','admin@example.com','desk.cancelled','ticket 2','',NULL,NULL);
INSERT INTO "audit" VALUES(74,'2027-01-04 17:07:07.937329','admin@example.com','desk.cancelled','ticket 3','',NULL,NULL);
INSERT INTO "audit" VALUES(75,'2027-01-04 17:07:08.302583','admin@example.com','desk.merged','ticket 6 into 5','',NULL,NULL);
CREATE TABLE backfills (
	id INTEGER NOT NULL PRIMARY KEY AUTOINCREMENT, 
	job_id CHAR(32) NOT NULL, 
	requested_by TEXT NOT NULL, 
	created_at DATETIME NOT NULL, 
	first_slot DATETIME NOT NULL, 
	last_slot DATETIME NOT NULL, 
	total INTEGER NOT NULL, 
	task_id INTEGER, 
	stop_reason TEXT, 
	CONSTRAINT fk_backfills_job_id FOREIGN KEY(job_id) REFERENCES jobs (id)
);
INSERT INTO "backfills" VALUES(1,'9ac4367518e249c2a79ffa5669a556d6','admin@example.com','2027-01-04 17:07:03.480837','2020-01-01 03:00:00.000000','2020-01-01 03:00:00.000000',1,NULL,'Cancelled by admin@example.com.');
CREATE TABLE backtest_results (
	id INTEGER NOT NULL, 
	summary JSON NOT NULL, 
	CONSTRAINT pk_backtest_results PRIMARY KEY (id), 
	CONSTRAINT fk_backtest_results_id FOREIGN KEY(id) REFERENCES tasks (id) ON DELETE CASCADE
);
INSERT INTO "backtest_results" VALUES(3,'{"waits": 2, "held": 1.0, "groups": [{"group": "all", "waits": 2, "scores": [{"estimator": "rota", "error": 401.48631630840976, "held": 1.0, "early": 0.0, "late": 0.0, "interval_score": 1113.3482086370086}, {"estimator": "table", "error": 76.48529270389177, "held": 0.0, "early": 0.0, "late": 1.0, "interval_score": 750.0}, {"estimator": "queue_length", "error": 872.8401915585694, "held": null, "early": null, "late": null, "interval_score": null}, {"estimator": "last_started", "error": 76.48529270389177, "held": null, "early": null, "late": null, "interval_score": null}, {"estimator": "head_of_line", "error": 60.0, "held": null, "early": null, "late": null, "interval_score": null}, {"estimator": "recent_mean", "error": 76.48529270389177, "held": null, "early": null, "late": null, "interval_score": null}]}, {"group": "rough", "waits": 2, "scores": [{"estimator": "rota", "error": 401.48631630840976, "held": 1.0, "early": 0.0, "late": 0.0, "interval_score": 1113.3482086370086}, {"estimator": "table", "error": 76.48529270389177, "held": 0.0, "early": 0.0, "late": 1.0, "interval_score": 750.0}, {"estimator": "queue_length", "error": 872.8401915585694, "held": null, "early": null, "late": null, "interval_score": null}, {"estimator": "last_started", "error": 76.48529270389177, "held": null, "early": null, "late": null, "interval_score": null}, {"estimator": "head_of_line", "error": 60.0, "held": null, "early": null, "late": null, "interval_score": null}, {"estimator": "recent_mean", "error": 76.48529270389177, "held": null, "early": null, "late": null, "interval_score": null}]}]}');
CREATE TABLE breakers (
	target TEXT NOT NULL, 
	team_id INTEGER DEFAULT '0' NOT NULL, 
	pool TEXT DEFAULT '' NOT NULL, 
	failures INTEGER NOT NULL, 
	since DATETIME NOT NULL, 
	probe_at DATETIME, 
	CONSTRAINT pk_breakers PRIMARY KEY (target, team_id, pool)
);
CREATE TABLE browser_sessions (
	digest TEXT NOT NULL, 
	user_id INTEGER NOT NULL, 
	expires_at DATETIME NOT NULL, 
	CONSTRAINT pk_browser_sessions PRIMARY KEY (digest), 
	CONSTRAINT fk_browser_sessions_user_id FOREIGN KEY(user_id) REFERENCES users (id)
);
INSERT INTO "browser_sessions" VALUES('e97e05e26608bde773a331ecae00af48477e4537dc6d09b8dfe984eb186d2453',1,'2027-01-18 17:07:07.856860');
CREATE TABLE calendars (
	name TEXT NOT NULL, 
	team_id INTEGER, 
	for_desk BOOLEAN NOT NULL, 
	holidays TEXT, 
	dates JSON NOT NULL, 
	changed_at DATETIME NOT NULL, 
	followed BOOLEAN NOT NULL, warned_of DATE, 
	CONSTRAINT pk_calendars PRIMARY KEY (name), 
	CONSTRAINT fk_calendars_team_id FOREIGN KEY(team_id) REFERENCES teams (id)
);
INSERT INTO "calendars" VALUES('days',NULL,0,'DE','[]','2027-01-04 17:07:03.480837',0,NULL);
CREATE TABLE closures (
	id INTEGER NOT NULL, 
	pool TEXT, 
	starts_at DATETIME NOT NULL, 
	ends_at DATETIME NOT NULL, 
	reason TEXT NOT NULL, 
	after_restore BOOLEAN NOT NULL, 
	last_run_id INTEGER, 
	CONSTRAINT pk_closures PRIMARY KEY (id)
);
INSERT INTO "closures" VALUES(1,'dmz','2027-01-04 17:07:07.813491','2027-10-31 17:07:07.730670','New disks',0,NULL);
CREATE TABLE counted_lost_runs (
	run_id INTEGER NOT NULL, 
	axis VARCHAR(32) NOT NULL, 
	quarter INTEGER NOT NULL, 
	CONSTRAINT pk_counted_lost_runs PRIMARY KEY (run_id, axis, quarter)
);
CREATE TABLE dead_letters (
	id INTEGER NOT NULL, 
	run_id INTEGER, 
	letter_id INTEGER, 
	task_id INTEGER, 
	team_id INTEGER, 
	job_id CHAR(32), 
	title TEXT NOT NULL, 
	cause TEXT NOT NULL, 
	created_at DATETIME NOT NULL, 
	state VARCHAR(32) NOT NULL, 
	repair_run_id INTEGER, 
	replay_run_id INTEGER, 
	note TEXT, step_id INTEGER, 
	CONSTRAINT pk_dead_letters PRIMARY KEY (id), 
	CONSTRAINT fk_dead_letters_job_id FOREIGN KEY(job_id) REFERENCES jobs (id), 
	CONSTRAINT fk_dead_letters_run_id FOREIGN KEY(run_id) REFERENCES runs (id) ON DELETE CASCADE, 
	CONSTRAINT fk_dead_letters_team_id FOREIGN KEY(team_id) REFERENCES teams (id)
);
INSERT INTO "dead_letters" VALUES(1,2,NULL,NULL,1,'9ac4367518e249c2a79ffa5669a556d6','main/job','main/job: It went wrong.','2027-01-04 17:07:03.480837','open',NULL,NULL,NULL,NULL);
INSERT INTO "dead_letters" VALUES(2,11,NULL,NULL,1,'9f6585097fb54e7a8dea4162b6c67d08','main/holds','It went wrong.','2027-01-04 17:07:07.730670','open',NULL,NULL,'It may have done its work, and is not marked safe to repeat. Check before a replay.',NULL);
INSERT INTO "dead_letters" VALUES(3,NULL,NULL,NULL,1,'d91afda503b045a1bd3b04580c446689','main/quiet','Rota failed to end a pause at its time. It went wrong.','2027-01-04 17:07:07.730670','open',NULL,NULL,NULL,1);
CREATE TABLE deadline_outcomes (
	job_id CHAR(32) NOT NULL, 
	at DATETIME NOT NULL, 
	stored_goal JSON NOT NULL, 
	run_id INTEGER, 
	succeeded_at DATETIME, 
	is_new BOOLEAN NOT NULL, 
	is_announced BOOLEAN NOT NULL, 
	CONSTRAINT pk_deadline_outcomes PRIMARY KEY (job_id, at), 
	CONSTRAINT fk_deadline_outcomes_job_id FOREIGN KEY(job_id) REFERENCES jobs (id)
);
INSERT INTO "deadline_outcomes" VALUES('f4bf2157867e4c01bac4b0b66c823111','2027-01-04 17:07:37.510000','{"at": "2027-01-04T17:07:37.510000Z", "since": ["2027-01-04T17:07:07.513137Z", "2027-01-04"], "next_at": null, "due": null}',NULL,NULL,0,1);
CREATE TABLE deadlines (
	job_id CHAR(32) NOT NULL, 
	set_at DATETIME NOT NULL, 
	next_at DATETIME, 
	results_seen INTEGER, 
	CONSTRAINT pk_deadlines PRIMARY KEY (job_id), 
	CONSTRAINT fk_deadlines_job_id FOREIGN KEY(job_id) REFERENCES jobs (id)
);
INSERT INTO "deadlines" VALUES('f4bf2157867e4c01bac4b0b66c823111','2027-01-04 17:07:07.513137',NULL,1);
CREATE TABLE deleted_calendars (
	name TEXT NOT NULL, 
	days JSON NOT NULL, 
	CONSTRAINT pk_deleted_calendars PRIMARY KEY (name)
);
INSERT INTO "deleted_calendars" VALUES('gone','{"holidays": null, "dates": ["2026-12-31"]}');
CREATE TABLE deliveries (
	id INTEGER NOT NULL PRIMARY KEY AUTOINCREMENT, 
	hook_id INTEGER NOT NULL, 
	at DATETIME NOT NULL, 
	event TEXT NOT NULL, 
	outcome VARCHAR(32) NOT NULL, 
	detail TEXT NOT NULL, 
	run_id INTEGER, 
	"key" TEXT, 
	CONSTRAINT fk_deliveries_hook_id FOREIGN KEY(hook_id) REFERENCES hooks (id) ON DELETE CASCADE
);
INSERT INTO "deliveries" VALUES(1,1,'2027-01-04 17:07:01.480837','push','refused','team-private',NULL,NULL);
INSERT INTO "deliveries" VALUES(2,2,'2027-01-04 17:07:07.530342','fail','recorded','Exit code 3.',9,NULL);
INSERT INTO "deliveries" VALUES(3,3,'2027-01-04 17:07:07.611184','','started','COMMIT=a',10,'6b86b273ff34fce19d6b804eff5a3f5747ada4eaa22f1d49c01e52ddb7875b4b');
CREATE TABLE desk (
	id INTEGER NOT NULL, 
	settings JSON NOT NULL, 
	revision INTEGER NOT NULL, 
	estimated_revision INTEGER NOT NULL, 
	estimated_at DATETIME, 
	opens_at DATETIME, 
	timer_at DATETIME, logo BLOB, logo_type TEXT, 
	CONSTRAINT pk_desk PRIMARY KEY (id)
);
INSERT INTO "desk" VALUES(1,'{"name": "Help desk", "introduction": "", "privacy": "", "urgent_help": "", "timezone": "UTC", "calendar": null, "line_limit": 5000, "usual_minutes": 30, "offer_minutes": 5.0, "remind_days": 3.0, "close_days": 4.0, "reply_wait_minutes": 30.0, "reserve_minutes": 120.0, "hand_back_minutes": 15.0, "opening_hours": [], "first_reply_hours": 0.01, "resolution_hours": null, "warning_minutes": 30, "colour": "#ffe600", "embedding_sites": []}',33,33,'2027-01-04 17:07:08.370076','2027-01-04 17:07:08.370076','2027-01-19 09:00:00.000000',X'3C73766720786D6C6E733D22687474703A2F2F7777772E77332E6F72672F323030302F737667222077696474683D223122206865696768743D2231222F3E','image/svg+xml');
CREATE TABLE enrolment_tokens (
	id INTEGER NOT NULL, 
	digest TEXT NOT NULL, 
	pool TEXT NOT NULL, 
	created_by TEXT NOT NULL, 
	expires_at DATETIME NOT NULL, 
	CONSTRAINT pk_enrolment_tokens PRIMARY KEY (id), 
	CONSTRAINT uq_enrolment_tokens_digest UNIQUE (digest)
);
INSERT INTO "enrolment_tokens" VALUES(1,'c30c935967faa51d27f28a9e3da9ed166031e1e75204efbf8464b053bee74764','dmz','tests','2027-01-05 17:07:07.218667');
CREATE TABLE failed_steps (
	id INTEGER NOT NULL PRIMARY KEY AUTOINCREMENT, 
	step VARCHAR(32) NOT NULL, 
	args JSON NOT NULL, 
	job_id CHAR(32), 
	team_id INTEGER, 
	cause TEXT NOT NULL, 
	noticed BOOLEAN NOT NULL
);
INSERT INTO "failed_steps" VALUES(1,'end_pause','{}','d91afda503b045a1bd3b04580c446689',NULL,'It went wrong.',1);
CREATE TABLE forecast_state (
	id INTEGER NOT NULL, 
	learner JSON NOT NULL, 
	CONSTRAINT pk_forecast_state PRIMARY KEY (id)
);
INSERT INTO "forecast_state" VALUES(1,'{"models": {"open": {"mean": {"prior": [0.5, 0.5, 0.8, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0], "stiffness": 100.0, "weights": [0.4995171570299858, 0.49951878215084944, 0.8, -0.0013210060000941749, -0.003428420028041501, -0.003428420028041498, -0.0017142100140207504, -0.0019248713966027505, -0.0019248713966027512, -0.0019248713966027514, -0.001924871396602751, -0.0019248713966027512, -0.001924871396602751, 0.0, 0.0, 1.3161173166335158e-07, 6.58058658316758e-08, 6.580586583167579e-08], "squares": [[0.05445062698323039], [0.05445262217542977, 0.054803395724934034], [0.0, 0.0, 0.0], [0.14912079648465168, 0.1494082525101442, 0.0, 0.40861653218009913], [0.4086165321800992, 0.45003157310581304, 0.0, 1.1525270747173277, 7.980599557834381], [0.4086165321800992, 0.45003157310581304, 0.0, 1.1525270747173277, 7.980599557834381, 7.980599557834381], [0.2043082660900496, 0.22501578655290652, 0.0, 0.5762635373586639, 3.9902997789171906, 3.9902997789171906, 1.9951498894585953], [0.21781048870171907, 0.21921358289973614, 0.0, 0.5976330100405768, 1.8001262924232522, 1.8001262924232522, 0.9000631462116261, 0.8768543315989445], [0.21781048870171907, 0.21921358289973614, 0.0, 0.5976330100405768, 1.8001262924232522, 1.8001262924232522, 0.9000631462116261, 0.8768543315989445, 0.8768543315989445], [0.21781048870171907, 0.21921358289973614, 0.0, 0.5976330100405768, 1.8001262924232522, 1.8001262924232522, 0.9000631462116261, 0.8768543315989445, 0.8768543315989445, 0.8768543315989445], [0.21781048870171907, 0.21921358289973614, 0.0, 0.5976330100405768, 1.8001262924232522, 1.8001262924232522, 0.9000631462116261, 0.8768543315989445, 0.8768543315989445, 0.8768543315989445, 0.8768543315989445], [0.21781048870171907, 0.21921358289973614, 0.0, 0.5976330100405768, 1.8001262924232522, 1.8001262924232522, 0.9000631462116261, 0.8768543315989445, 0.8768543315989445, 0.8768543315989445, 0.8768543315989445, 0.8768543315989445], [0.21781048870171907, 0.21921358289973614, 0.0, 0.5976330100405768, 1.8001262924232522, 1.8001262924232522, 0.9000631462116261, 0.8768543315989445, 0.8768543315989445, 0.8768543315989445, 0.8768543315989445, 0.8768543315989445, 0.8768543315989445], [0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0], [0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0], [1.6158225906981792e-07, 2.84076805074097e-05, 0.0, 2.327985945252059e-05, 0.00335403069154356, 0.00335403069154356, 0.00167701534577178, 0.0001136307220296388, 0.0001136307220296388, 0.0001136307220296388, 0.0001136307220296388, 0.0001136307220296388, 0.0001136307220296388, 0.0, 0.0, 2.2875331841689765e-06], [8.079112953490896e-08, 1.420384025370485e-05, 0.0, 1.1639929726260296e-05, 0.00167701534577178, 0.00167701534577178, 0.00083850767288589, 5.68153610148194e-05, 5.68153610148194e-05, 5.68153610148194e-05, 5.68153610148194e-05, 5.68153610148194e-05, 5.68153610148194e-05, 0.0, 0.0, 1.1437665920844883e-06, 5.718832960422441e-07], [8.079112953490896e-08, 1.420384025370485e-05, 0.0, 1.1639929726260296e-05, 0.00167701534577178, 0.00167701534577178, 0.00083850767288589, 5.68153610148194e-05, 5.68153610148194e-05, 5.68153610148194e-05, 5.68153610148194e-05, 5.68153610148194e-05, 5.68153610148194e-05, 0.0, 0.0, 1.1437665920844883e-06, 5.718832960422441e-07, 5.718832960422441e-07]], "products": [0.0002502548762865818, 0.00025292384023989215, 0.0, 0.0006875090973914724, 0.0021937182512936273, 0.0021937182512936273, 0.0010968591256468136, 0.0010116953609595686, 0.0010116953609595686, 0.0010116953609595686, 0.0010116953609595686, 0.0010116953609595686, 0.0010116953609595686, 0.0, 0.0, 2.1614821122797194e-07, 1.0807410561398597e-07, 1.0807410561398597e-07]}, "scale": {"prior": [0.2, 0.8, 0.1, 0.1], "stiffness": 30.0, "weights": [0.20351453222485974, 0.7999999999999999, 0.10031260602731161, 0.035007941398417425], "squares": [[0.7060574529906285], [0.0, 0.0], [2.1012617203899904, 0.0, 6.939962548261634], [6.939962548261636, 0.0, 27.388057724716514, 134.2763016535583]], "products": [0.7028657603295608, 0.0, 2.0919807257179373, 6.910725817496781]}, "count": 2, "longest_line": 1, "errors": {"values": [-1.898, -0.643], "early": 0.0, "late": 0.0, "before_opening": 0.0}, "by_place": [{"values": [-1.898, -0.643], "early": 0.0, "late": 0.0, "before_opening": 0.0}, {"values": [], "early": 0.0, "late": 0.0, "before_opening": 0.0}, {"values": [], "early": 0.0, "late": 0.0, "before_opening": 0.0}, {"values": [], "early": 0.0, "late": 0.0, "before_opening": 0.0}, {"values": [], "early": 0.0, "late": 0.0, "before_opening": 0.0}, {"values": [], "early": 0.0, "late": 0.0, "before_opening": 0.0}]}}, "nights": {"need_proof": false, "waited": 0.0, "expected": 0.0, "log_odds": {"prior": [0.0, 0.0, 0.0], "stiffness": 0.6, "weights": [0.0, 0.0, 0.0], "squares": [[0.0], [0.0, 0.0], [0.0, 0.0, 0.0]], "products": [0.0, 0.0, 0.0]}, "with_someone": 0.0, "with_nobody": 0.0, "longest_after_hours": 0.0}, "by_place": {"prior": [1.0, 0.0, 0.0], "stiffness": 3.0, "weights": [0.8788465408082619, -0.12115345919173809, -0.060576729595869044], "squares": [[0.4999], [0.4999, 0.4999], [0.24995, 0.24995, 0.124975]], "products": [0.00016924036239844255, 0.00016924036239844255, 8.462018119922128e-05]}}');
CREATE TABLE grants (
	team_id INTEGER NOT NULL, 
	pool TEXT NOT NULL, 
	account TEXT, folders JSON, 
	CONSTRAINT pk_grants PRIMARY KEY (team_id, pool), 
	CONSTRAINT fk_grants_team_id FOREIGN KEY(team_id) REFERENCES teams (id)
);
INSERT INTO "grants" VALUES(1,'default',NULL,NULL);
INSERT INTO "grants" VALUES(1,'dmz',':sandbox','[{"path": "/srv/in", "writable": false}, {"path": "/srv/out", "writable": true}]');
CREATE TABLE group_rules (
	id INTEGER NOT NULL, 
	"group" TEXT NOT NULL, 
	role VARCHAR(32) NOT NULL, 
	team_id INTEGER, 
	CONSTRAINT pk_group_rules PRIMARY KEY (id), 
	CONSTRAINT fk_group_rules_team_id FOREIGN KEY(team_id) REFERENCES teams (id)
);
INSERT INTO "group_rules" VALUES(1,'ops','operator',1);
CREATE TABLE hooks (
	id INTEGER NOT NULL PRIMARY KEY AUTOINCREMENT, 
	job_id CHAR(32) NOT NULL, 
	kind VARCHAR(32) NOT NULL, 
	label TEXT NOT NULL, 
	digest TEXT NOT NULL, 
	issued_by TEXT NOT NULL, 
	issued_at DATETIME NOT NULL, 
	sealed BLOB, 
	parameters JSON NOT NULL, 
	filter JSON NOT NULL, 
	business_date TEXT, 
	release_dependants BOOLEAN NOT NULL, 
	CONSTRAINT fk_hooks_job_id FOREIGN KEY(job_id) REFERENCES jobs (id), 
	CONSTRAINT uq_hooks_digest UNIQUE (digest)
);
INSERT INTO "hooks" VALUES(1,'9ac4367518e249c2a79ffa5669a556d6','trigger','team-private','9654357847c5f1f81b64e5e8471961de201ba55552ab99cb73c71e08f5833acc','admin@example.com','2027-01-04 17:07:01.480837',X'67414141414142724F394736326A32485A475F6E456B4A4C67566445644B5A46546C2D4C5673496330315F6C5437676E6738484E76796D70566A39546474384761444F4E44395F3859706456426E4D384B534F63564D37595764525A5943314D48513D3D','{}','{"a": ["b"]}',NULL,0);
INSERT INTO "hooks" VALUES(2,'f4bf2157867e4c01bac4b0b66c823111','ping','cron','f63453cd815fd00ba57e647c7c99d6919794f55e1568cc2ca22a87d820900ede','admin@example.com','2027-01-04 17:07:07.521720',NULL,'{}','{}',NULL,0);
INSERT INTO "hooks" VALUES(3,'44f258d8dfd34f2a9b0c578243dbc6ff','trigger','git','cd838d5382f384b407e91a932bbd5588ece7d95b3e0253a783c171e1d3be294c','admin@example.com','2027-01-04 17:07:07.605549',NULL,'{"COMMIT": "after"}','{}',NULL,0);
CREATE TABLE imported_jobs (
	task_id INTEGER NOT NULL, 
	job_id CHAR(32) NOT NULL, 
	CONSTRAINT pk_imported_jobs PRIMARY KEY (task_id, job_id), 
	CONSTRAINT fk_imported_jobs_task_id FOREIGN KEY(task_id) REFERENCES tasks (id) ON DELETE CASCADE, 
	CONSTRAINT fk_imported_jobs_job_id FOREIGN KEY(job_id) REFERENCES jobs (id)
);
INSERT INTO "imported_jobs" VALUES(2,'af52718c954f41b9a15523a1cb08ebf7');
INSERT INTO "imported_jobs" VALUES(2,'42b6584677224ebf924dc72fe072a2f9');
CREATE TABLE incidents (
	id INTEGER NOT NULL, 
	"key" TEXT NOT NULL, 
	kind VARCHAR(32) NOT NULL, 
	team_id INTEGER, 
	job_id CHAR(32), 
	rule_id INTEGER, 
	title TEXT NOT NULL, 
	detail TEXT NOT NULL, 
	path TEXT NOT NULL, 
	correlation TEXT, 
	count INTEGER NOT NULL, 
	opened_at DATETIME NOT NULL, 
	last_at DATETIME NOT NULL, 
	closed_at DATETIME, deadline_at DATETIME, facts JSON, acknowledged_by TEXT, acknowledged_at DATETIME, acknowledgement TEXT, withheld BOOLEAN DEFAULT 0 NOT NULL, 
	CONSTRAINT pk_incidents PRIMARY KEY (id), 
	CONSTRAINT fk_incidents_job_id FOREIGN KEY(job_id) REFERENCES jobs (id), 
	CONSTRAINT fk_incidents_team_id FOREIGN KEY(team_id) REFERENCES teams (id)
);
INSERT INTO "incidents" VALUES(1,'failed 9ac43675-18e2-49c2-a79f-fa5669a556d6','failed',1,'9ac4367518e249c2a79ffa5669a556d6',NULL,'main/job failed','Business date: 2027-01-04. It went wrong.','/runs/2','run-2',1,'2027-01-04 17:07:03.480837','2027-01-04 17:07:03.480837',NULL,NULL,'{"run_id": 2, "business_date": "2027-01-04", "item": null}',NULL,NULL,NULL,0);
INSERT INTO "incidents" VALUES(2,'deadline_missed f4bf2157-867e-4c01-bac4-b0b66c823111 2027-01-04','deadline_missed',1,'f4bf2157867e4c01bac4b0b66c823111',NULL,'main/outside missed its deadline','Due by 4 Jan 17:07:37 (UTC). It had not succeeded by then. outside failed. It cannot finish without a person. Critical path: outside.','/jobs/f4bf2157-867e-4c01-bac4-b0b66c823111',NULL,1,'2027-01-04 17:08:07.510675','2027-01-04 17:08:07.510675',NULL,'2027-01-04 17:07:37.510000','{"business_date": null, "deadline": {"at": "2027-01-04T17:07:37.510Z", "expected_at": null, "slack": null, "critical_path": ["outside"]}}','admin@example.com','2027-01-04 17:07:07.804020','Mine',0);
INSERT INTO "incidents" VALUES(3,'succeeded 4','succeeded',1,'d4122ddc80964d02ba35010ecd66a838',NULL,'main/night succeeded for 2026-12-31','Business date: 2026-12-31.
extract: report.txt: http://127.0.0.1:8000/runs/5/artifacts/1?attempt=1','/runs/4','671504853aff7ea6',1,'2027-01-04 17:07:07.730670','2027-01-04 17:07:07.730670','2027-01-04 17:07:07.730670',NULL,'{"run_id": 4, "business_date": "2026-12-31", "artifacts": [{"name": "extract: report.txt", "url": "http://127.0.0.1:8000/runs/5/artifacts/1?attempt=1"}]}',NULL,NULL,NULL,0);
INSERT INTO "incidents" VALUES(4,'failed f4bf2157-867e-4c01-bac4-b0b66c823111','failed',1,'f4bf2157867e4c01bac4b0b66c823111',NULL,'main/outside failed','Business date: 2027-01-04. Exit code 3.','/runs/9','run-9',1,'2027-01-04 17:07:07.530342','2027-01-04 17:07:07.530342',NULL,NULL,'{"run_id": 9, "business_date": "2027-01-04", "item": null}',NULL,NULL,NULL,0);
INSERT INTO "incidents" VALUES(5,'lost 9f658509-7fb5-4e7a-8dea-4162b6c67d08','lost',1,'9f6585097fb54e7a8dea4162b6c67d08',NULL,'main/holds was lost','Business date: 2027-01-04. It went wrong.','/runs/11','f4471a4e5960287a',1,'2027-01-04 17:07:07.721711','2027-01-04 17:07:07.721711',NULL,NULL,'{"run_id": 11, "business_date": "2027-01-04", "item": null}',NULL,NULL,NULL,0);
CREATE TABLE incoming_mail (
	id INTEGER NOT NULL PRIMARY KEY AUTOINCREMENT, 
	digest TEXT NOT NULL, 
	received_at DATETIME NOT NULL, 
	state VARCHAR(32) NOT NULL, 
	query_number INTEGER, 
	sender TEXT, 
	author TEXT, 
	subject TEXT, 
	reason TEXT, 
	size INTEGER, 
	is_cut BOOLEAN NOT NULL, 
	raw BLOB, 
	CONSTRAINT uq_incoming_mail_digest UNIQUE (digest)
);
INSERT INTO "incoming_mail" VALUES(1,'3bb8baf7e0f03c43945778df7fefc9b0ec8107207362665d41c0c37df4abc8fe','2027-01-04 17:07:03.480837','held',NULL,NULL,'dc937b59892604f5a86ac96936cd7ff0','From nobody','It has no sender’s address that an answer could go to.',27,0,X'5375626A6563743A2046726F6D206E6F626F64790A0A48656C6C6F');
INSERT INTO "incoming_mail" VALUES(2,'fce97b1f4cbe32d0e976f1e980c8afca20d85211d87ae14c0d965c4531e311ff','2027-01-04 17:07:07.947039','taken',4,'customer@example.com','cc3cfe65fb187849771f3a9e226dd292',NULL,NULL,NULL,0,NULL);
CREATE TABLE installation (
	id INTEGER NOT NULL, 
	key_fingerprint TEXT, 
	CONSTRAINT pk_installation PRIMARY KEY (id)
);
INSERT INTO "installation" VALUES(1,'afb3ea26f4692e392e3b0cea96cf0063');
CREATE TABLE job_needs (
	job_id CHAR(32) NOT NULL, 
	use VARCHAR(32) NOT NULL, 
	name TEXT NOT NULL, 
	upstream_id CHAR(32), 
	follows BOOLEAN NOT NULL, 
	seen INTEGER NOT NULL, 
	CONSTRAINT pk_job_needs PRIMARY KEY (job_id, use, name), 
	CONSTRAINT fk_job_needs_job_id FOREIGN KEY(job_id) REFERENCES jobs (id)
);
INSERT INTO "job_needs" VALUES('1e51d91e78c1476a997f7d047540a171','job','@bd3a1202-2842-4e31-9665-4c25c828bf70','bd3a120228424e3196654c25c828bf70',1,0);
INSERT INTO "job_needs" VALUES('1e51d91e78c1476a997f7d047540a171','output','@bd3a1202-2842-4e31-9665-4c25c828bf70','bd3a120228424e3196654c25c828bf70',0,0);
INSERT INTO "job_needs" VALUES('1e51d91e78c1476a997f7d047540a171','environment','KEY',NULL,0,0);
INSERT INTO "job_needs" VALUES('437fa4dae4c441e787a55e80bdfe1330','job','@d4122ddc-8096-4d02-ba35-010ecd66a838','d4122ddc80964d02ba35010ecd66a838',1,0);
INSERT INTO "job_needs" VALUES('437fa4dae4c441e787a55e80bdfe1330','variable','OPEN',NULL,1,0);
INSERT INTO "job_needs" VALUES('9f6585097fb54e7a8dea4162b6c67d08','resource','ledger',NULL,0,0);
INSERT INTO "job_needs" VALUES('ad49db86865248f29b06d51c8dde2762','resource','ledger',NULL,0,0);
CREATE TABLE job_periods (
	id INTEGER NOT NULL, 
	job_id CHAR(32) NOT NULL, 
	since DATETIME NOT NULL, 
	state VARCHAR(32) NOT NULL, 
	version INTEGER, 
	anchor_at DATETIME NOT NULL, 
	note TEXT NOT NULL, 
	CONSTRAINT pk_job_periods PRIMARY KEY (id), 
	CONSTRAINT fk_job_periods_job_id FOREIGN KEY(job_id) REFERENCES jobs (id)
);
INSERT INTO "job_periods" VALUES(1,'9ac4367518e249c2a79ffa5669a556d6','2027-01-04 17:07:01.480837','active',1,'2027-01-04 17:07:01.480837','Version 1 took effect.');
INSERT INTO "job_periods" VALUES(2,'9ac4367518e249c2a79ffa5669a556d6','2027-01-04 17:07:01.480837','active',2,'2027-01-04 17:07:01.480837','Version 2 took effect.');
INSERT INTO "job_periods" VALUES(3,'9ac4367518e249c2a79ffa5669a556d6','2027-01-04 17:07:02.480837','active',3,'2027-01-04 17:07:01.480837','Version 3 took effect.');
INSERT INTO "job_periods" VALUES(4,'42b6584677224ebf924dc72fe072a2f9','2027-01-04 17:07:07.198663','active',1,'2027-01-04 17:07:07.198663','Version 1 took effect.');
INSERT INTO "job_periods" VALUES(5,'d4122ddc80964d02ba35010ecd66a838','2027-01-04 17:07:07.335597','active',1,'2027-01-04 17:07:07.335597','Version 1 took effect.');
INSERT INTO "job_periods" VALUES(6,'bd3a120228424e3196654c25c828bf70','2027-01-04 17:07:07.345932','active',1,'2027-01-04 17:07:07.345932','Version 1 took effect.');
INSERT INTO "job_periods" VALUES(7,'1e51d91e78c1476a997f7d047540a171','2027-01-04 17:07:07.357424','active',1,'2027-01-04 17:07:07.357424','Version 1 took effect.');
INSERT INTO "job_periods" VALUES(8,'437fa4dae4c441e787a55e80bdfe1330','2027-01-04 17:07:07.380957','active',1,'2027-01-04 17:07:07.380957','Version 1 took effect.');
INSERT INTO "job_periods" VALUES(9,'f4bf2157867e4c01bac4b0b66c823111','2027-01-04 17:07:07.513137','active',1,'2027-01-04 17:07:07.513137','Version 1 took effect.');
INSERT INTO "job_periods" VALUES(10,'44f258d8dfd34f2a9b0c578243dbc6ff','2027-01-04 17:07:07.597061','active',1,'2027-01-04 17:07:07.597061','Version 1 took effect.');
INSERT INTO "job_periods" VALUES(11,'9f6585097fb54e7a8dea4162b6c67d08','2027-01-04 17:07:07.649103','active',1,'2027-01-04 17:07:07.649103','Version 1 took effect.');
INSERT INTO "job_periods" VALUES(12,'ad49db86865248f29b06d51c8dde2762','2027-01-04 17:07:07.689273','active',1,'2027-01-04 17:07:07.689273','Version 1 took effect.');
INSERT INTO "job_periods" VALUES(13,'d91afda503b045a1bd3b04580c446689','2027-01-04 17:07:07.734665','active',1,'2027-01-04 17:07:07.734665','Version 1 took effect.');
INSERT INTO "job_periods" VALUES(14,'7c28df570e1445f09746d137cc1122b7','2027-01-04 17:07:07.865838','active',1,'2027-01-04 17:07:07.865838','Version 1 took effect.');
CREATE TABLE job_rankings (
	days INTEGER NOT NULL, 
	team_id INTEGER NOT NULL, 
	as_of DATETIME NOT NULL, 
	rows JSON NOT NULL, 
	CONSTRAINT pk_job_rankings PRIMARY KEY (days, team_id)
);
CREATE TABLE job_shares (
	id INTEGER NOT NULL PRIMARY KEY AUTOINCREMENT, 
	job_id CHAR(32) NOT NULL, 
	user_id INTEGER, 
	team_id INTEGER, 
	shared_by TEXT NOT NULL, 
	shared_at DATETIME NOT NULL, 
	CONSTRAINT fk_job_shares_job_id FOREIGN KEY(job_id) REFERENCES jobs (id), 
	CONSTRAINT fk_job_shares_user_id FOREIGN KEY(user_id) REFERENCES users (id), 
	CONSTRAINT fk_job_shares_team_id FOREIGN KEY(team_id) REFERENCES teams (id)
);
INSERT INTO "job_shares" VALUES(1,'9ac4367518e249c2a79ffa5669a556d6',1,NULL,'admin@example.com','2027-01-04 17:07:01.480837');
CREATE TABLE job_tags (
	job_id CHAR(32) NOT NULL, 
	tag TEXT NOT NULL, 
	CONSTRAINT pk_job_tags PRIMARY KEY (job_id, tag), 
	CONSTRAINT fk_job_tags_job_id FOREIGN KEY(job_id) REFERENCES jobs (id)
);
INSERT INTO "job_tags" VALUES('9ac4367518e249c2a79ffa5669a556d6','a');
CREATE TABLE job_versions (
	job_id CHAR(32) NOT NULL, 
	number INTEGER NOT NULL, 
	body JSON NOT NULL, 
	author_id INTEGER NOT NULL, 
	created_at DATETIME NOT NULL, 
	CONSTRAINT pk_job_versions PRIMARY KEY (job_id, number), 
	CONSTRAINT fk_job_versions_author_id FOREIGN KEY(author_id) REFERENCES users (id), 
	CONSTRAINT fk_job_versions_job_id FOREIGN KEY(job_id) REFERENCES jobs (id)
);
INSERT INTO "job_versions" VALUES('9ac4367518e249c2a79ffa5669a556d6',1,'{"name": "job", "description": "", "tags": ["a"], "command": "echo team-private", "shell": null, "stop_on_error": true, "stdin": null, "success_codes": [0], "memory_limit": null, "cwd": null, "env": {}, "secrets": [], "globals": [], "artifacts": [], "http": null, "file": null, "box": null, "placeholder": false, "pool": "default", "machine": null, "on_every_machine": false, "schedule": {"cron": "0 3 1 1 *", "timezone": "UTC"}, "overlap": "skip", "missed": "latest", "max_late": 3600, "timeout": 86400.0, "retries": 0, "retry_delay": 30.0, "retry_timeouts": true, "safe_to_repeat": false, "repair_job": null, "condition": null, "window": null, "in_box": null, "box_terminator": false, "job_terminator": false, "parameters": [{"name": "NOTE", "type": "text", "label": "", "help": "", "required": false, "choices": [], "min": null, "max": null, "pattern": "[a-z]*", "default": null}, {"name": "COUNT", "type": "integer", "label": "", "help": "", "required": false, "choices": [], "min": 1, "max": 9, "pattern": null, "default": 1}, {"name": "DRY_RUN", "type": "boolean", "label": "Only pretend", "help": "", "required": false, "choices": [], "min": null, "max": null, "pattern": null, "default": null}, {"name": "DAY", "type": "date", "label": "", "help": "", "required": false, "choices": [], "min": null, "max": null, "pattern": null, "default": null}, {"name": "REGION", "type": "choice", "label": "", "help": "Where it runs.", "required": false, "choices": ["eu", "us"], "min": null, "max": null, "pattern": null, "default": null}], "date_offset": 0, "inputs": {}, "for_each": null, "max_parallel": 10, "resources": {}, "deadline": null}',1,'2027-01-04 17:07:01.480837');
INSERT INTO "job_versions" VALUES('9ac4367518e249c2a79ffa5669a556d6',2,'{"name": "job", "description": "team-private succeeded", "tags": ["a"], "command": "echo team-private", "shell": null, "stop_on_error": true, "stdin": null, "success_codes": [0], "memory_limit": null, "cwd": null, "env": {}, "secrets": [], "globals": [], "artifacts": [], "http": null, "file": null, "box": null, "placeholder": false, "pool": "default", "machine": null, "on_every_machine": false, "schedule": {"cron": "0 3 1 1 *", "timezone": "UTC"}, "overlap": "skip", "missed": "latest", "max_late": 3600, "timeout": 86400.0, "retries": 0, "retry_delay": 30.0, "retry_timeouts": true, "safe_to_repeat": false, "repair_job": null, "condition": null, "window": null, "in_box": null, "box_terminator": false, "job_terminator": false, "parameters": [{"name": "NOTE", "type": "text", "label": "", "help": "", "required": false, "choices": [], "min": null, "max": null, "pattern": "[a-z]*", "default": null}, {"name": "COUNT", "type": "integer", "label": "", "help": "", "required": false, "choices": [], "min": 1, "max": 9, "pattern": null, "default": 1}, {"name": "DRY_RUN", "type": "boolean", "label": "Only pretend", "help": "", "required": false, "choices": [], "min": null, "max": null, "pattern": null, "default": null}, {"name": "DAY", "type": "date", "label": "", "help": "", "required": false, "choices": [], "min": null, "max": null, "pattern": null, "default": null}, {"name": "REGION", "type": "choice", "label": "", "help": "Where it runs.", "required": false, "choices": ["eu", "us"], "min": null, "max": null, "pattern": null, "default": null}], "date_offset": 0, "inputs": {}, "for_each": null, "max_parallel": 10, "resources": {}, "deadline": null}',1,'2027-01-04 17:07:01.480837');
INSERT INTO "job_versions" VALUES('9ac4367518e249c2a79ffa5669a556d6',3,'{"name": "job", "description": "team-private failed", "tags": ["a"], "command": "echo team-private", "shell": null, "stop_on_error": true, "stdin": null, "success_codes": [0], "memory_limit": null, "cwd": null, "env": {}, "secrets": [], "globals": [], "artifacts": [], "http": null, "file": null, "box": null, "placeholder": false, "pool": "default", "machine": null, "on_every_machine": false, "schedule": {"cron": "0 3 1 1 *", "timezone": "UTC"}, "overlap": "skip", "missed": "latest", "max_late": 3600, "timeout": 86400.0, "retries": 0, "retry_delay": 30.0, "retry_timeouts": true, "safe_to_repeat": false, "repair_job": null, "condition": null, "window": null, "in_box": null, "box_terminator": false, "job_terminator": false, "parameters": [{"name": "NOTE", "type": "text", "label": "", "help": "", "required": false, "choices": [], "min": null, "max": null, "pattern": "[a-z]*", "default": null}, {"name": "COUNT", "type": "integer", "label": "", "help": "", "required": false, "choices": [], "min": 1, "max": 9, "pattern": null, "default": 1}, {"name": "DRY_RUN", "type": "boolean", "label": "Only pretend", "help": "", "required": false, "choices": [], "min": null, "max": null, "pattern": null, "default": null}, {"name": "DAY", "type": "date", "label": "", "help": "", "required": false, "choices": [], "min": null, "max": null, "pattern": null, "default": null}, {"name": "REGION", "type": "choice", "label": "", "help": "Where it runs.", "required": false, "choices": ["eu", "us"], "min": null, "max": null, "pattern": null, "default": null}], "date_offset": 0, "inputs": {}, "for_each": null, "max_parallel": 10, "resources": {}, "deadline": null}',1,'2027-01-04 17:07:02.480837');
INSERT INTO "job_versions" VALUES('9ac4367518e249c2a79ffa5669a556d6',4,'{"name": "job", "description": "team-private failed", "tags": ["a"], "command": "echo team-private", "shell": null, "stop_on_error": true, "stdin": null, "success_codes": [0], "memory_limit": null, "cwd": null, "env": {}, "secrets": [], "globals": [], "artifacts": [], "http": null, "file": null, "box": null, "placeholder": false, "pool": "default", "machine": null, "on_every_machine": false, "schedule": {"cron": "0 3 1 1 *", "timezone": "UTC"}, "overlap": "skip", "missed": "latest", "max_late": 3600, "timeout": null, "retries": 0, "retry_delay": 30.0, "retry_timeouts": true, "safe_to_repeat": false, "repair_job": null, "condition": null, "window": null, "in_box": null, "box_terminator": false, "job_terminator": false, "parameters": [{"name": "NOTE", "type": "text", "label": "", "help": "", "required": false, "choices": [], "min": null, "max": null, "pattern": "[a-z]*", "default": null}, {"name": "COUNT", "type": "integer", "label": "", "help": "", "required": false, "choices": [], "min": 1, "max": 9, "pattern": null, "default": 1}, {"name": "DRY_RUN", "type": "boolean", "label": "Only pretend", "help": "", "required": false, "choices": [], "min": null, "max": null, "pattern": null, "default": null}, {"name": "DAY", "type": "date", "label": "", "help": "", "required": false, "choices": [], "min": null, "max": null, "pattern": null, "default": null}, {"name": "REGION", "type": "choice", "label": "", "help": "Where it runs.", "required": false, "choices": ["eu", "us"], "min": null, "max": null, "pattern": null, "default": null}], "date_offset": 0, "inputs": {}, "for_each": null, "max_parallel": 10, "resources": {}, "deadline": null}',2,'2027-01-04 17:07:03.480837');
INSERT INTO "job_versions" VALUES('af52718c954f41b9a15523a1cb08ebf7',1,'{"name": "imported", "description": "", "tags": [], "command": "echo team-private", "shell": null, "stop_on_error": false, "stdin": null, "success_codes": [0], "memory_limit": null, "cwd": null, "env": {"AUTO_JOB_NAME": "imported"}, "secrets": [], "globals": [], "artifacts": [], "http": null, "file": null, "box": null, "placeholder": false, "pool": "default", "machine": null, "on_every_machine": false, "schedule": {"cron": "0 3 * * *", "timezone": "UTC"}, "overlap": "skip", "missed": "latest", "max_late": null, "timeout": null, "retries": 0, "retry_delay": 30.0, "retry_timeouts": true, "safe_to_repeat": false, "repair_job": null, "condition": "s(@42b65846-7722-4ebf-924d-c72fe072a2f9, 9999)", "window": null, "in_box": null, "box_terminator": false, "job_terminator": false, "parameters": [], "date_offset": 0, "inputs": {}, "for_each": null, "max_parallel": 10, "resources": {}, "deadline": null}',2,'2027-01-04 17:07:07.198663');
INSERT INTO "job_versions" VALUES('42b6584677224ebf924dc72fe072a2f9',1,'{"name": "elsewhere", "description": "", "tags": [], "command": null, "shell": null, "stop_on_error": true, "stdin": null, "success_codes": [0], "memory_limit": null, "cwd": null, "env": {}, "secrets": [], "globals": [], "artifacts": [], "http": null, "file": null, "box": null, "placeholder": true, "pool": "default", "machine": null, "on_every_machine": false, "schedule": null, "overlap": "skip", "missed": "latest", "max_late": 3600, "timeout": 86400.0, "retries": 0, "retry_delay": 30.0, "retry_timeouts": true, "safe_to_repeat": false, "repair_job": null, "condition": null, "window": null, "in_box": null, "box_terminator": false, "job_terminator": false, "parameters": [], "date_offset": 0, "inputs": {}, "for_each": null, "max_parallel": 10, "resources": {}, "deadline": null}',2,'2027-01-04 17:07:07.198663');
INSERT INTO "job_versions" VALUES('d4122ddc80964d02ba35010ecd66a838',1,'{"name": "night", "description": "", "tags": [], "command": null, "shell": null, "stop_on_error": true, "stdin": null, "success_codes": [0], "memory_limit": null, "cwd": null, "env": {}, "secrets": [], "globals": [], "artifacts": [], "http": null, "file": null, "box": {"success": null, "failure": null}, "placeholder": false, "pool": "default", "machine": null, "on_every_machine": false, "schedule": null, "overlap": "skip", "missed": "latest", "max_late": 3600, "timeout": 86400.0, "retries": 0, "retry_delay": 30.0, "retry_timeouts": true, "safe_to_repeat": false, "repair_job": null, "condition": null, "window": null, "in_box": null, "box_terminator": false, "job_terminator": false, "parameters": [], "date_offset": 0, "inputs": {}, "for_each": null, "max_parallel": 10, "resources": {}, "deadline": null}',1,'2027-01-04 17:07:07.335597');
INSERT INTO "job_versions" VALUES('bd3a120228424e3196654c25c828bf70',1,'{"name": "extract", "description": "", "tags": [], "command": "true", "shell": null, "stop_on_error": true, "stdin": null, "success_codes": [0], "memory_limit": 268435456, "cwd": null, "env": {}, "secrets": [], "globals": [], "artifacts": ["report.txt"], "http": null, "file": null, "box": null, "placeholder": false, "pool": "default", "machine": null, "on_every_machine": false, "schedule": null, "overlap": "skip", "missed": "latest", "max_late": 3600, "timeout": 86400.0, "retries": 0, "retry_delay": 30.0, "retry_timeouts": true, "safe_to_repeat": false, "repair_job": null, "condition": null, "window": null, "in_box": "@d4122ddc-8096-4d02-ba35-010ecd66a838", "box_terminator": false, "job_terminator": false, "parameters": [], "date_offset": 0, "inputs": {}, "for_each": null, "max_parallel": 10, "resources": {}, "deadline": null}',1,'2027-01-04 17:07:07.345932');
INSERT INTO "job_versions" VALUES('1e51d91e78c1476a997f7d047540a171',1,'{"name": "load", "description": "", "tags": [], "command": "true", "shell": null, "stop_on_error": true, "stdin": null, "success_codes": [0], "memory_limit": null, "cwd": null, "env": {}, "secrets": [], "globals": ["KEY"], "artifacts": [], "http": null, "file": null, "box": null, "placeholder": false, "pool": "default", "machine": null, "on_every_machine": false, "schedule": null, "overlap": "skip", "missed": "latest", "max_late": 3600, "timeout": 86400.0, "retries": 0, "retry_delay": 30.0, "retry_timeouts": true, "safe_to_repeat": false, "repair_job": null, "condition": "s(@bd3a1202-2842-4e31-9665-4c25c828bf70)", "window": null, "in_box": "@d4122ddc-8096-4d02-ba35-010ecd66a838", "box_terminator": false, "job_terminator": false, "parameters": [], "date_offset": 0, "inputs": {"ROWS": "@bd3a1202-2842-4e31-9665-4c25c828bf70.rows"}, "for_each": "@bd3a1202-2842-4e31-9665-4c25c828bf70.regions", "max_parallel": 10, "resources": {}, "deadline": null}',1,'2027-01-04 17:07:07.357424');
INSERT INTO "job_versions" VALUES('437fa4dae4c441e787a55e80bdfe1330',1,'{"name": "publish", "description": "", "tags": [], "command": "true", "shell": null, "stop_on_error": true, "stdin": null, "success_codes": [0], "memory_limit": null, "cwd": null, "env": {}, "secrets": [], "globals": [], "artifacts": [], "http": null, "file": null, "box": null, "placeholder": false, "pool": "default", "machine": null, "on_every_machine": false, "schedule": null, "overlap": "skip", "missed": "latest", "max_late": 3600, "timeout": 86400.0, "retries": 0, "retry_delay": 30.0, "retry_timeouts": true, "safe_to_repeat": false, "repair_job": null, "condition": "s(@d4122ddc-8096-4d02-ba35-010ecd66a838, date) & v(OPEN) = \"yes\"", "window": null, "in_box": null, "box_terminator": false, "job_terminator": false, "parameters": [], "date_offset": 0, "inputs": {}, "for_each": null, "max_parallel": 10, "resources": {}, "deadline": null}',1,'2027-01-04 17:07:07.380957');
INSERT INTO "job_versions" VALUES('f4bf2157867e4c01bac4b0b66c823111',1,'{"name": "outside", "description": "", "tags": [], "command": null, "shell": null, "stop_on_error": true, "stdin": null, "success_codes": [0], "memory_limit": null, "cwd": null, "env": {}, "secrets": [], "globals": [], "artifacts": [], "http": null, "file": null, "box": null, "placeholder": true, "pool": "default", "machine": null, "on_every_machine": false, "schedule": null, "overlap": "skip", "missed": "latest", "max_late": 3600, "timeout": 86400.0, "retries": 0, "retry_delay": 30.0, "retry_timeouts": true, "safe_to_repeat": false, "repair_job": null, "condition": null, "window": null, "in_box": null, "box_terminator": false, "job_terminator": false, "parameters": [], "date_offset": 0, "inputs": {}, "for_each": null, "max_parallel": 10, "resources": {}, "deadline": {"at": "2027-01-04T17:07:37.510Z"}}',1,'2027-01-04 17:07:07.513137');
INSERT INTO "job_versions" VALUES('44f258d8dfd34f2a9b0c578243dbc6ff',1,'{"name": "deploy", "description": "", "tags": [], "command": "true", "shell": null, "stop_on_error": true, "stdin": null, "success_codes": [0], "memory_limit": null, "cwd": null, "env": {}, "secrets": [], "globals": [], "artifacts": [], "http": null, "file": null, "box": null, "placeholder": false, "pool": "default", "machine": null, "on_every_machine": false, "schedule": null, "overlap": "skip", "missed": "latest", "max_late": 3600, "timeout": 86400.0, "retries": 0, "retry_delay": 30.0, "retry_timeouts": true, "safe_to_repeat": false, "repair_job": null, "condition": null, "window": null, "in_box": null, "box_terminator": false, "job_terminator": false, "parameters": [{"name": "COMMIT", "type": "text", "label": "", "help": "", "required": false, "choices": [], "min": null, "max": null, "pattern": "[a-z]*", "default": null}], "date_offset": 0, "inputs": {}, "for_each": null, "max_parallel": 10, "resources": {}, "deadline": null}',1,'2027-01-04 17:07:07.597061');
INSERT INTO "job_versions" VALUES('9f6585097fb54e7a8dea4162b6c67d08',1,'{"name": "holds", "description": "", "tags": [], "command": "true", "shell": null, "stop_on_error": true, "stdin": null, "success_codes": [0], "memory_limit": null, "cwd": null, "env": {}, "secrets": [], "globals": [], "artifacts": [], "http": null, "file": null, "box": null, "placeholder": false, "pool": "default", "machine": null, "on_every_machine": false, "schedule": null, "overlap": "skip", "missed": "latest", "max_late": 3600, "timeout": 86400.0, "retries": 0, "retry_delay": 30.0, "retry_timeouts": true, "safe_to_repeat": false, "repair_job": null, "condition": null, "window": null, "in_box": null, "box_terminator": false, "job_terminator": false, "parameters": [], "date_offset": 0, "inputs": {}, "for_each": null, "max_parallel": 10, "resources": {"ledger": 1}, "deadline": null}',1,'2027-01-04 17:07:07.649103');
INSERT INTO "job_versions" VALUES('ad49db86865248f29b06d51c8dde2762',1,'{"name": "waits", "description": "", "tags": [], "command": "true", "shell": null, "stop_on_error": true, "stdin": null, "success_codes": [0], "memory_limit": null, "cwd": null, "env": {}, "secrets": [], "globals": [], "artifacts": [], "http": null, "file": null, "box": null, "placeholder": false, "pool": "default", "machine": null, "on_every_machine": false, "schedule": null, "overlap": "skip", "missed": "latest", "max_late": 3600, "timeout": 86400.0, "retries": 0, "retry_delay": 30.0, "retry_timeouts": true, "safe_to_repeat": false, "repair_job": null, "condition": null, "window": null, "in_box": null, "box_terminator": false, "job_terminator": false, "parameters": [], "date_offset": 0, "inputs": {}, "for_each": null, "max_parallel": 10, "resources": {"ledger": 1}, "deadline": null}',1,'2027-01-04 17:07:07.689273');
INSERT INTO "job_versions" VALUES('d91afda503b045a1bd3b04580c446689',1,'{"name": "quiet", "description": "", "tags": [], "command": "true", "shell": null, "stop_on_error": true, "stdin": null, "success_codes": [0], "memory_limit": null, "cwd": null, "env": {}, "secrets": [], "globals": [], "artifacts": [], "http": null, "file": null, "box": null, "placeholder": false, "pool": "default", "machine": null, "on_every_machine": false, "schedule": null, "overlap": "skip", "missed": "latest", "max_late": 3600, "timeout": 86400.0, "retries": 0, "retry_delay": 30.0, "retry_timeouts": true, "safe_to_repeat": false, "repair_job": null, "condition": null, "window": null, "in_box": null, "box_terminator": false, "job_terminator": false, "parameters": [], "date_offset": 0, "inputs": {}, "for_each": null, "max_parallel": 10, "resources": {}, "deadline": null}',1,'2027-01-04 17:07:07.734665');
INSERT INTO "job_versions" VALUES('7c28df570e1445f09746d137cc1122b7',1,'{"name": "on-app1", "description": "", "tags": [], "command": "true", "shell": null, "stop_on_error": true, "stdin": null, "success_codes": [0], "memory_limit": null, "cwd": null, "env": {}, "secrets": [], "globals": [], "artifacts": [], "http": null, "file": null, "box": null, "placeholder": false, "pool": "dmz", "machine": "app1", "on_every_machine": false, "schedule": null, "overlap": "skip", "missed": "latest", "max_late": 3600, "timeout": 86400.0, "retries": 0, "retry_delay": 30.0, "retry_timeouts": true, "safe_to_repeat": false, "repair_job": null, "condition": null, "window": null, "in_box": null, "box_terminator": false, "job_terminator": false, "parameters": [], "date_offset": 0, "inputs": {}, "for_each": null, "max_parallel": 10, "resources": {}, "deadline": null}',1,'2027-01-04 17:07:07.865838');
CREATE TABLE jobs (
	id CHAR(32) NOT NULL, 
	team_id INTEGER NOT NULL, 
	owner_id INTEGER NOT NULL, 
	name TEXT NOT NULL, 
	name_key TEXT NOT NULL, 
	state VARCHAR(32) NOT NULL, 
	created_at DATETIME NOT NULL, 
	version INTEGER NOT NULL, 
	live_version INTEGER, 
	paused_by TEXT, 
	pause_reason TEXT, 
	paused_until DATETIME, 
	anchor_at DATETIME NOT NULL, 
	next_slot_at DATETIME, 
	chained BOOLEAN NOT NULL, 
	busy_until DATETIME, 
	failed_run_id INTEGER, 
	succeeded_at DATETIME, 
	pool TEXT, 
	box_id CHAR(32), 
	is_box BOOLEAN NOT NULL, 
	mode VARCHAR(32), 
	result TEXT, 
	result_code INTEGER, 
	result_at DATETIME, 
	results INTEGER NOT NULL, 
	source TEXT, 
	imported_as TEXT, 
	batch INTEGER, 
	unmapped TEXT, failed_due_at DATETIME, rejected BOOLEAN DEFAULT 0 NOT NULL, failed_date DATE, result_run_id INTEGER, newest_date DATE, newest_due_at DATETIME, last_result_number INTEGER DEFAULT '0' NOT NULL, incomplete VARCHAR(32), not_yet_resumed BOOLEAN, 
	CONSTRAINT pk_jobs PRIMARY KEY (id), 
	CONSTRAINT fk_jobs_owner_id FOREIGN KEY(owner_id) REFERENCES users (id), 
	CONSTRAINT fk_jobs_team_id FOREIGN KEY(team_id) REFERENCES teams (id)
);
INSERT INTO "jobs" VALUES('9ac4367518e249c2a79ffa5669a556d6',1,1,'job','job','active','2027-01-04 17:07:01.480837',4,3,NULL,NULL,NULL,'2027-01-04 17:07:01.480837','2028-01-01 03:00:00.000000',0,NULL,2,'2027-01-04 17:07:02.480837','default',NULL,0,NULL,NULL,NULL,NULL,0,NULL,NULL,NULL,NULL,'2027-01-04 17:07:03.480837',0,'2027-01-04',NULL,NULL,NULL,0,NULL,0);
INSERT INTO "jobs" VALUES('af52718c954f41b9a15523a1cb08ebf7',1,2,'imported','imported','paused','2027-01-04 17:07:07.198663',1,NULL,'author@example.com','Imported.',NULL,'2027-01-04 17:07:07.198663',NULL,0,NULL,NULL,NULL,NULL,NULL,0,NULL,NULL,NULL,NULL,0,NULL,NULL,NULL,NULL,NULL,0,NULL,NULL,NULL,NULL,0,NULL,1);
INSERT INTO "jobs" VALUES('42b6584677224ebf924dc72fe072a2f9',1,2,'elsewhere','elsewhere','active','2027-01-04 17:07:07.198663',1,1,NULL,NULL,NULL,'2027-01-04 17:07:07.198663',NULL,0,NULL,NULL,NULL,NULL,NULL,0,NULL,NULL,NULL,NULL,0,NULL,NULL,NULL,NULL,NULL,0,NULL,NULL,NULL,NULL,0,NULL,0);
INSERT INTO "jobs" VALUES('d4122ddc80964d02ba35010ecd66a838',1,1,'night','night','active','2027-01-04 17:07:07.335597',1,1,NULL,NULL,NULL,'2027-01-04 17:07:07.335597',NULL,0,NULL,NULL,'2027-01-04 17:07:07.486483',NULL,NULL,1,NULL,'succeeded',NULL,'2027-01-04 17:07:07.486483',1,NULL,NULL,NULL,NULL,NULL,0,NULL,4,'2026-12-31','2027-01-04 17:07:07.396747',1,NULL,0);
INSERT INTO "jobs" VALUES('bd3a120228424e3196654c25c828bf70',1,1,'extract','extract','active','2027-01-04 17:07:07.345932',1,1,NULL,NULL,NULL,'2027-01-04 17:07:07.345932',NULL,0,NULL,NULL,'2027-01-04 17:07:07.445061','default','d4122ddc80964d02ba35010ecd66a838',0,NULL,'succeeded',0,'2027-01-04 17:07:07.445061',1,NULL,NULL,NULL,NULL,NULL,0,NULL,5,'2026-12-31','2027-01-04 17:07:07.396747',1,NULL,0);
INSERT INTO "jobs" VALUES('1e51d91e78c1476a997f7d047540a171',1,1,'load','load','active','2027-01-04 17:07:07.357424',1,1,NULL,NULL,NULL,'2027-01-04 17:07:07.357424',NULL,0,NULL,NULL,'2027-01-04 17:07:07.486483','default','d4122ddc80964d02ba35010ecd66a838',0,NULL,'succeeded',NULL,'2027-01-04 17:07:07.486483',1,NULL,NULL,NULL,NULL,NULL,0,NULL,6,'2026-12-31','2027-01-04 17:07:07.396747',1,NULL,0);
INSERT INTO "jobs" VALUES('437fa4dae4c441e787a55e80bdfe1330',1,1,'publish','publish','active','2027-01-04 17:07:07.380957',1,1,NULL,NULL,NULL,'2027-01-04 17:07:07.380957',NULL,0,NULL,NULL,NULL,'default',NULL,0,NULL,NULL,NULL,NULL,0,NULL,NULL,NULL,NULL,NULL,0,NULL,NULL,NULL,NULL,0,NULL,0);
INSERT INTO "jobs" VALUES('f4bf2157867e4c01bac4b0b66c823111',1,1,'outside','outside','active','2027-01-04 17:07:07.513137',1,1,NULL,NULL,NULL,'2027-01-04 17:07:07.513137',NULL,0,NULL,9,NULL,NULL,NULL,0,NULL,'failed',3,'2027-01-04 17:07:07.530342',1,NULL,NULL,NULL,NULL,'2027-01-04 17:07:07.530342',0,'2027-01-04',9,'2027-01-04','2027-01-04 17:07:07.530342',1,NULL,0);
INSERT INTO "jobs" VALUES('44f258d8dfd34f2a9b0c578243dbc6ff',1,1,'deploy','deploy','active','2027-01-04 17:07:07.597061',1,1,NULL,NULL,NULL,'2027-01-04 17:07:07.597061',NULL,0,NULL,NULL,'2027-01-04 17:07:07.626466','default',NULL,0,NULL,NULL,NULL,NULL,0,NULL,NULL,NULL,NULL,NULL,0,NULL,NULL,NULL,NULL,0,NULL,0);
INSERT INTO "jobs" VALUES('9f6585097fb54e7a8dea4162b6c67d08',1,1,'holds','holds','active','2027-01-04 17:07:07.649103',1,1,NULL,NULL,NULL,'2027-01-04 17:07:07.649103',NULL,0,NULL,11,NULL,'default',NULL,0,NULL,'lost',NULL,'2027-01-04 17:07:07.721711',1,NULL,NULL,NULL,NULL,'2027-01-04 17:07:07.660129',0,'2027-01-04',11,'2027-01-04','2027-01-04 17:07:07.660129',1,NULL,0);
INSERT INTO "jobs" VALUES('ad49db86865248f29b06d51c8dde2762',1,1,'waits','waits','active','2027-01-04 17:07:07.689273',1,1,NULL,NULL,NULL,'2027-01-04 17:07:07.689273',NULL,0,NULL,NULL,NULL,'default',NULL,0,NULL,NULL,NULL,NULL,0,NULL,NULL,NULL,NULL,NULL,0,NULL,NULL,NULL,NULL,0,NULL,0);
INSERT INTO "jobs" VALUES('d91afda503b045a1bd3b04580c446689',1,1,'quiet','quiet','active','2027-01-04 17:07:07.734665',1,1,NULL,NULL,NULL,'2027-01-04 17:07:07.734665',NULL,0,NULL,NULL,NULL,'default',NULL,0,NULL,NULL,NULL,NULL,0,NULL,NULL,NULL,NULL,NULL,0,NULL,NULL,NULL,NULL,0,NULL,0);
INSERT INTO "jobs" VALUES('7c28df570e1445f09746d137cc1122b7',1,1,'on-app1','on-app1','active','2027-01-04 17:07:07.865838',1,1,NULL,NULL,NULL,'2027-01-04 17:07:07.865838',NULL,0,NULL,NULL,NULL,'dmz',NULL,0,NULL,NULL,NULL,NULL,0,NULL,NULL,NULL,NULL,NULL,0,NULL,NULL,NULL,NULL,0,NULL,0);
CREATE TABLE keeping (
	kind TEXT NOT NULL, 
	days INTEGER, 
	CONSTRAINT pk_keeping PRIMARY KEY (kind)
);
INSERT INTO "keeping" VALUES('timings',30);
CREATE TABLE links (
	digest TEXT NOT NULL, 
	user_id INTEGER, 
	expires_at DATETIME NOT NULL, 
	CONSTRAINT pk_links PRIMARY KEY (digest), 
	CONSTRAINT fk_links_user_id FOREIGN KEY(user_id) REFERENCES users (id)
);
INSERT INTO "links" VALUES('3a92374b60392eb8047d7b5f7ae326db6509ddaa6d57257a9587e8743c2a72fb',5,'2027-01-11 17:07:07.856860');
CREATE TABLE machines (
	id INTEGER NOT NULL PRIMARY KEY AUTOINCREMENT, 
	name TEXT NOT NULL, 
	pool TEXT NOT NULL, 
	digest TEXT NOT NULL, 
	enrolled_at DATETIME NOT NULL, 
	drained BOOLEAN NOT NULL, 
	revoked_at DATETIME, 
	process_id TEXT, 
	refusal TEXT, 
	CONSTRAINT uq_machines_digest UNIQUE (digest)
);
INSERT INTO "machines" VALUES(1,'app1','dmz','642da07f43b8773f52f398cb25cc8357dbcec1319602252c5fa584893f792f55','2027-01-04 17:07:03.480837',0,NULL,NULL,NULL);
CREATE TABLE mailbox (
	id INTEGER NOT NULL, 
	checked_at DATETIME, 
	problem TEXT, 
	folder TEXT, 
	began_at DATETIME, 
	oldest_at DATETIME, 
	uid_validity INTEGER, 
	backlog_end INTEGER NOT NULL, 
	next_uid INTEGER NOT NULL, 
	sealed BLOB, 
	token_origin TEXT, 
	CONSTRAINT pk_mailbox PRIMARY KEY (id)
);
INSERT INTO "mailbox" VALUES(1,NULL,NULL,NULL,NULL,NULL,NULL,0,1,NULL,NULL);
CREATE TABLE mailbox_copies (
	uid INTEGER NOT NULL, 
	mail_id INTEGER NOT NULL, 
	CONSTRAINT pk_mailbox_copies PRIMARY KEY (uid), 
	CONSTRAINT fk_mailbox_copies_mail_id FOREIGN KEY(mail_id) REFERENCES incoming_mail (id)
);
INSERT INTO "mailbox_copies" VALUES(1,2);
CREATE TABLE memberships (
	user_id INTEGER NOT NULL, 
	team_id INTEGER NOT NULL, 
	CONSTRAINT pk_memberships PRIMARY KEY (user_id, team_id), 
	CONSTRAINT fk_memberships_team_id FOREIGN KEY(team_id) REFERENCES teams (id), 
	CONSTRAINT fk_memberships_user_id FOREIGN KEY(user_id) REFERENCES users (id)
);
INSERT INTO "memberships" VALUES(1,1);
INSERT INTO "memberships" VALUES(2,1);
INSERT INTO "memberships" VALUES(3,1);
INSERT INTO "memberships" VALUES(5,1);
CREATE TABLE next_rankings (
	days INTEGER NOT NULL, 
	due_at DATETIME NOT NULL, 
	CONSTRAINT pk_next_rankings PRIMARY KEY (days)
);
CREATE TABLE one_offs (
	id INTEGER NOT NULL, 
	advisor_id INTEGER NOT NULL, 
	working BOOLEAN NOT NULL, 
	starts_at DATETIME NOT NULL, 
	ends_at DATETIME NOT NULL, 
	CONSTRAINT pk_one_offs PRIMARY KEY (id), 
	CONSTRAINT fk_one_offs_advisor_id FOREIGN KEY(advisor_id) REFERENCES users (id)
);
INSERT INTO "one_offs" VALUES(1,4,0,'2027-01-06 17:07:03.480837','2027-01-07 17:07:03.480837');
CREATE TABLE origins (
	team_id INTEGER NOT NULL, 
	kind VARCHAR(32) NOT NULL, 
	"key" TEXT NOT NULL, 
	format VARCHAR(32) NOT NULL, 
	source TEXT NOT NULL, 
	name TEXT NOT NULL, 
	definition JSON NOT NULL, 
	file TEXT NOT NULL, 
	set_at DATETIME NOT NULL, 
	stand_in BOOLEAN NOT NULL, 
	pruned BOOLEAN NOT NULL, 
	is_pasted BOOLEAN NOT NULL, 
	is_update BOOLEAN NOT NULL, 
	is_a_guess BOOLEAN NOT NULL, 
	renamed_from TEXT, 
	pool TEXT, 
	owner TEXT, 
	alerts JSON, 
	approved JSON, 
	version INTEGER, 
	"commit" TEXT, 
	CONSTRAINT pk_origins PRIMARY KEY (team_id, kind, "key"), 
	CONSTRAINT fk_origins_team_id FOREIGN KEY(team_id) REFERENCES teams (id)
);
INSERT INTO "origins" VALUES(1,'job','af52718c954f41b9a15523a1cb08ebf7','jil','jil','imported','{"name": "imported", "description": "", "tags": [], "command": "echo team-private", "shell": null, "stop_on_error": false, "stdin": null, "success_codes": [0], "memory_limit": null, "cwd": null, "env": {"AUTO_JOB_NAME": "imported"}, "secrets": [], "globals": [], "artifacts": [], "http": null, "file": null, "box": null, "placeholder": false, "pool": "default", "machine": null, "on_every_machine": false, "schedule": {"cron": "0 3 * * *", "timezone": "UTC"}, "overlap": "skip", "missed": "latest", "max_late": null, "timeout": null, "retries": 0, "retry_delay": 30.0, "retry_timeouts": true, "safe_to_repeat": false, "repair_job": null, "condition": "s(@42b65846-7722-4ebf-924d-c72fe072a2f9, 9999)", "window": null, "in_box": null, "box_terminator": false, "job_terminator": false, "parameters": [], "date_offset": 0, "inputs": {}, "for_each": null, "max_parallel": 10, "resources": {}, "deadline": null}','','2027-01-04 17:07:07.198663',0,0,0,0,0,NULL,NULL,'','[]','null',NULL,NULL);
INSERT INTO "origins" VALUES(1,'job','42b6584677224ebf924dc72fe072a2f9','jil','jil','elsewhere','{"name": "elsewhere", "description": "", "tags": [], "command": null, "shell": null, "stop_on_error": true, "stdin": null, "success_codes": [0], "memory_limit": null, "cwd": null, "env": {}, "secrets": [], "globals": [], "artifacts": [], "http": null, "file": null, "box": null, "placeholder": true, "pool": "default", "machine": null, "on_every_machine": false, "schedule": null, "overlap": "skip", "missed": "latest", "max_late": 3600, "timeout": 86400.0, "retries": 0, "retry_delay": 30.0, "retry_timeouts": true, "safe_to_repeat": false, "repair_job": null, "condition": null, "window": null, "in_box": null, "box_terminator": false, "job_terminator": false, "parameters": [], "date_offset": 0, "inputs": {}, "for_each": null, "max_parallel": 10, "resources": {}, "deadline": null}','','2027-01-04 17:07:07.198663',1,0,0,0,0,NULL,NULL,NULL,'null','null',NULL,NULL);
CREATE TABLE outbox (
	id INTEGER NOT NULL PRIMARY KEY AUTOINCREMENT, 
	channel VARCHAR(32) NOT NULL, 
	recipient TEXT NOT NULL, 
	sealed BLOB, 
	may_use_loopback BOOLEAN NOT NULL, 
	subject TEXT NOT NULL, 
	body TEXT NOT NULL, 
	about TEXT, 
	team_id INTEGER, 
	correlation TEXT, 
	mailbox TEXT, 
	created_at DATETIME NOT NULL, 
	state VARCHAR(32) NOT NULL, 
	tries INTEGER NOT NULL, 
	next_try_at DATETIME, 
	error TEXT, 
	noticed BOOLEAN NOT NULL
, headers JSON, sender TEXT);
INSERT INTO "outbox" VALUES(1,'email','admin@example.com',NULL,0,'Rota: main/job failed','main/job failed
Business date: 2027-01-04. It went wrong.

The last lines of its output:
> team-private

http://127.0.0.1:8000/runs/2
','alerts of team 1 to admin@example.com',1,'run-2',NULL,'2027-01-04 17:07:03.480837','pending',0,'2027-01-04 17:07:03.480837',NULL,0,NULL,NULL);
INSERT INTO "outbox" VALUES(2,'email','admin@example.com',NULL,0,'Runs report, 5 Dec 2026 17:07 to 4 Jan 2027 17:07 UTC: done','The report has 1 row, and is kept for 30 days.

http://127.0.0.1:8000/tasks/1
',NULL,NULL,NULL,NULL,'2027-01-04 17:07:06.946887','pending',0,'2027-01-04 17:07:06.946887',NULL,0,NULL,NULL);
INSERT INTO "outbox" VALUES(3,'email','customer@example.com',NULL,0,'Help desk, ticket 1','We have your query, and it is in line. Please open the link below and confirm that you sent it. If you did not, do not reply: you can say so there, or ignore this.

Read and reply on your ticket''s page, not by email:
http://127.0.0.1:8000/ticket/jNPCE--ryBUaq6zDJH6wYe3oXf8DSPr9?confirm=fht467HXzBSEcE7VocdXtitwCFDMlV41

Anyone who has this email or that link can read your ticket.

Help desk
Reference: rota-4bff3e35c3c030401d891b17c71a7a3b
','query 1',NULL,'query-1','e233d4a29013e9d87150c6237c6777be','2027-01-04 17:07:03.480837','pending',0,'2027-01-04 17:07:03.480837',NULL,0,'{"Message-ID": "<rota.8ff414c7.4bff3e35c3c030401d891b17c71a7a3b@localhost>", "Auto-Submitted": "auto-generated", "X-Auto-Response-Suppress": "OOF, AutoReply"}','rota@localhost');
INSERT INTO "outbox" VALUES(4,'email','customer@example.com',NULL,0,'Help desk, ticket 2','We have your query, and it is in line. Please open the link below and confirm that you sent it. If you did not, do not reply: you can say so there, or ignore this.

Read and reply on your ticket''s page, not by email:
http://127.0.0.1:8000/ticket/AXesXzzqmNjdibi0hKTRDemRD2LEYNNI?confirm=EEXlm5nV0FAMuGR3zNgRu2Oh87oH8QEV

Anyone who has this email or that link can read your ticket.

Help desk
Reference: rota-efcfd59c122d8b00276e0ebdd2772717
','query 2',NULL,'query-2','e233d4a29013e9d87150c6237c6777be','2027-01-04 17:07:03.480837','pending',0,'2027-01-04 17:07:03.480837',NULL,0,'{"Message-ID": "<rota.96877890.efcfd59c122d8b00276e0ebdd2772717@localhost>", "Auto-Submitted": "auto-generated", "X-Auto-Response-Suppress": "OOF, AutoReply"}','rota@localhost');
INSERT INTO "outbox" VALUES(5,'email','customer@example.com',NULL,0,'Help desk, ticket 3','We have your query, and it is in line. Please open the link below and confirm that you sent it. If you did not, do not reply: you can say so there, or ignore this.

Read and reply on your ticket''s page, not by email:
http://127.0.0.1:8000/ticket/hwyT51XMx4lLfhzUaLnTvTieUWc2sPiE?confirm=b7I9MGtQn7M_bXMXJYbPT6fjBhJiSiNm

Anyone who has this email or that link can read your ticket.

Help desk
Reference: rota-433474e5e6e14292919f4d9f469f92df
','query 3',NULL,'query-3','e233d4a29013e9d87150c6237c6777be','2027-01-04 17:07:03.480837','pending',0,'2027-01-04 17:07:03.480837',NULL,0,'{"Message-ID": "<rota.ab50cadf.433474e5e6e14292919f4d9f469f92df@localhost>", "Auto-Submitted": "auto-generated", "X-Auto-Response-Suppress": "OOF, AutoReply"}','rota@localhost');
INSERT INTO "outbox" VALUES(6,'email','holder@example.com',NULL,0,'Your shifts for the week of 18 January','admin has changed your shifts for the week of 18 January. Times are in UTC.
Monday 18 January: 09:00-13:00. It was off.
Tuesday 19 January: 09:00-13:00. It was off.

http://127.0.0.1:8000/desk/rotas/4
',NULL,NULL,NULL,NULL,'2027-01-04 17:07:03.480837','pending',0,'2027-01-04 17:07:03.480837',NULL,0,NULL,NULL);
INSERT INTO "outbox" VALUES(7,'email','admin@example.com',NULL,0,'Rota: main/outside missed its deadline','main/outside missed its deadline
Due by 4 Jan 17:07:37 (UTC). It had not succeeded by then. outside failed. It cannot finish without a person. Critical path: outside.
http://127.0.0.1:8000/jobs/f4bf2157-867e-4c01-bac4-b0b66c823111
','alerts of team 1 to admin@example.com',1,NULL,NULL,'2027-01-04 17:08:07.510675','pending',0,'2027-01-04 17:08:07.510675',NULL,0,NULL,NULL);
INSERT INTO "outbox" VALUES(8,'email','admin@example.com',NULL,0,'Rota: main/night succeeded for 2026-12-31, and 2 more','main/night succeeded for 2026-12-31
Business date: 2026-12-31.
extract: report.txt: http://127.0.0.1:8000/runs/5/artifacts/1?attempt=1
http://127.0.0.1:8000/runs/4

main/outside failed
Business date: 2027-01-04. Exit code 3.

The last lines of its output:
> It went wrong.

http://127.0.0.1:8000/runs/9

main/holds was lost
Business date: 2027-01-04. It went wrong.
http://127.0.0.1:8000/runs/11
','alerts of team 1 to admin@example.com',1,'671504853aff7ea6',NULL,'2027-01-04 17:07:07.730670','pending',0,'2027-01-04 17:07:07.730670',NULL,0,NULL,NULL);
INSERT INTO "outbox" VALUES(9,'webhook','https://example.com…',X'67414141414142724F394736796149693273334E593570537245454D62725A7A384F514A797769694A6B51793447695F6471344B514E6D57776F784A545677315057704E776F435449724F4B79686B4E30714B5A596C384E7566584867797070714230626371384F6534344345677A7371676D392D7134456E3376326B6D315931506552534E396B69715F46',1,'main/outside failed','{"event": "failed", "incident": {"id": 4, "kind": "failed", "count": 1}, "job_id": "f4bf2157-867e-4c01-bac4-b0b66c823111", "title": "main/outside failed", "text": "main/outside failed\nBusiness date: 2027-01-04. Exit code 3.\nhttp://127.0.0.1:8000/runs/9\n", "url": "http://127.0.0.1:8000/runs/9", "correlation_id": "run-9", "at": "2027-01-04T17:07:07.730Z", "run_id": 9, "business_date": "2027-01-04", "item": null}','rule 1',1,'run-9',NULL,'2027-01-04 17:07:07.730670','pending',0,'2027-01-04 17:07:07.730670',NULL,0,NULL,NULL);
INSERT INTO "outbox" VALUES(10,'webhook','https://example.com…',X'67414141414142724F394736796149693273334E593570537245454D62725A7A384F514A797769694A6B51793447695F6471344B514E6D57776F784A545677315057704E776F435449724F4B79686B4E30714B5A596C384E7566584867797070714230626371384F6534344345677A7371676D392D7134456E3376326B6D315931506552534E396B69715F46',1,'main/holds was lost','{"event": "lost", "incident": {"id": 5, "kind": "lost", "count": 1}, "job_id": "9f658509-7fb5-4e7a-8dea-4162b6c67d08", "title": "main/holds was lost", "text": "main/holds was lost\nBusiness date: 2027-01-04. It went wrong.\nhttp://127.0.0.1:8000/runs/11\n", "url": "http://127.0.0.1:8000/runs/11", "correlation_id": "f4471a4e5960287a", "at": "2027-01-04T17:07:07.730Z", "run_id": 11, "business_date": "2027-01-04", "item": null}','rule 1',1,'f4471a4e5960287a',NULL,'2027-01-04 17:07:07.730670','pending',0,'2027-01-04 17:07:07.730670',NULL,0,NULL,NULL);
INSERT INTO "outbox" VALUES(11,'email','customer@example.com',NULL,0,'Re: Help desk, ticket 2','We have cancelled your query.

Asked twice

To write to us, reply to this email, or use your ticket''s page:
http://127.0.0.1:8000/ticket/AXesXzzqmNjdibi0hKTRDemRD2LEYNNI?confirm=EEXlm5nV0FAMuGR3zNgRu2Oh87oH8QEV

Anyone who has this email or that link can read your ticket.

Help desk
Reference: rota-efcfd59c122d8b00276e0ebdd2772717
','query 2',NULL,'query-2',NULL,'2027-01-04 17:07:07.926779','pending',0,'2027-01-04 17:07:07.926779',NULL,0,'{"Message-ID": "<rota.4eb4b80b.efcfd59c122d8b00276e0ebdd2772717@localhost>", "Auto-Submitted": "auto-replied", "X-Auto-Response-Suppress": "OOF, AutoReply", "In-Reply-To": "<rota.96877890.efcfd59c122d8b00276e0ebdd2772717@localhost>", "References": "<rota.96877890.efcfd59c122d8b00276e0ebdd2772717@localhost>"}','rota@localhost');
INSERT INTO "outbox" VALUES(12,'email','customer@example.com',NULL,0,'Re: Help desk, ticket 3','We have cancelled your query.

Asked twice

To write to us, reply to this email, or use your ticket''s page:
http://127.0.0.1:8000/ticket/hwyT51XMx4lLfhzUaLnTvTieUWc2sPiE?confirm=b7I9MGtQn7M_bXMXJYbPT6fjBhJiSiNm

Anyone who has this email or that link can read your ticket.

Help desk
Reference: rota-433474e5e6e14292919f4d9f469f92df
','query 3',NULL,'query-3',NULL,'2027-01-04 17:07:07.937329','pending',0,'2027-01-04 17:07:07.937329',NULL,0,'{"Message-ID": "<rota.5b22b7b0.433474e5e6e14292919f4d9f469f92df@localhost>", "Auto-Submitted": "auto-replied", "X-Auto-Response-Suppress": "OOF, AutoReply", "In-Reply-To": "<rota.ab50cadf.433474e5e6e14292919f4d9f469f92df@localhost>", "References": "<rota.ab50cadf.433474e5e6e14292919f4d9f469f92df@localhost>"}','rota@localhost');
INSERT INTO "outbox" VALUES(13,'email','customer@example.com',NULL,0,'Help desk, ticket 4','We have your email. It is ticket 4, and is in line. If you did not write to us, please ignore this.

To write to us, reply to this email, or use your ticket''s page:
http://127.0.0.1:8000/ticket/gPmiaR_mr4YCZy3cUveW3biGVjEZgWlk?confirm=pukiMUtMVpKzcpHFrflxK7uBQk6KKHcM

Anyone who has this email or that link can read your ticket.

Help desk
Reference: rota-65ac5a9270f2379ad9e2728c9a59e1e5
','query 4',NULL,'query-4','e233d4a29013e9d87150c6237c6777be','2027-01-04 17:07:07.947039','pending',0,'2027-01-04 17:07:07.947039',NULL,0,'{"Message-ID": "<rota.68c957b8.65ac5a9270f2379ad9e2728c9a59e1e5@localhost>", "Auto-Submitted": "auto-replied", "X-Auto-Response-Suppress": "OOF, AutoReply", "In-Reply-To": "<179908242794.31972.3340271515227547582@example.com>", "References": "<179908242794.31972.3340271515227547582@example.com>"}','rota@localhost');
INSERT INTO "outbox" VALUES(14,'email','customer@example.com',NULL,0,'Re: [Ticket 4] By email','answerer wrote:

See

To write to us, reply to this email, or use your ticket''s page:
http://127.0.0.1:8000/ticket/gPmiaR_mr4YCZy3cUveW3biGVjEZgWlk?confirm=pukiMUtMVpKzcpHFrflxK7uBQk6KKHcM

Anyone who has this email or that link can read your ticket.

Help desk
Reference: rota-65ac5a9270f2379ad9e2728c9a59e1e5
','query 4',NULL,'query-4',NULL,'2027-01-04 17:07:08.251836','pending',0,'2027-01-04 17:07:08.251836',NULL,0,'{"Message-ID": "<rota.8387ed8f.65ac5a9270f2379ad9e2728c9a59e1e5@localhost>", "Auto-Submitted": "no", "X-Auto-Response-Suppress": "OOF, AutoReply", "In-Reply-To": "<179908242794.31972.3340271515227547582@example.com>", "References": "<179908242794.31972.3340271515227547582@example.com>"}','rota@localhost');
INSERT INTO "outbox" VALUES(15,'email','customer@example.com',NULL,0,'Re: [Ticket 4] By email','answerer answered:

Done

To write to us, reply to this email, or use your ticket''s page:
http://127.0.0.1:8000/ticket/gPmiaR_mr4YCZy3cUveW3biGVjEZgWlk?confirm=pukiMUtMVpKzcpHFrflxK7uBQk6KKHcM

Anyone who has this email or that link can read your ticket.

Help desk
Reference: rota-65ac5a9270f2379ad9e2728c9a59e1e5
','query 4',NULL,'query-4',NULL,'2027-01-04 17:07:08.264318','pending',0,'2027-01-04 17:07:08.264318',NULL,0,'{"Message-ID": "<rota.059bca83.65ac5a9270f2379ad9e2728c9a59e1e5@localhost>", "Auto-Submitted": "no", "X-Auto-Response-Suppress": "OOF, AutoReply", "In-Reply-To": "<179908242794.31972.3340271515227547582@example.com>", "References": "<179908242794.31972.3340271515227547582@example.com>"}','rota@localhost');
INSERT INTO "outbox" VALUES(16,'email','twice@example.com',NULL,0,'Help desk, ticket 5','We have your query, and it is in line. Please open the link below and confirm that you sent it. If you did not, do not reply: you can say so there, or ignore this.

To write to us, reply to this email, or use your ticket''s page:
http://127.0.0.1:8000/ticket/U1doxlXMI8CI7vUGpv2exGJJBkU1V1sK?confirm=e5VksI29ApYYxMjO4T2zXNDcJ2TkkkgL

Anyone who has this email or that link can read your ticket.

Help desk
Reference: rota-d02b1cb2fbf21a40ab54c3c6852f0741
','query 5',NULL,'query-5','eac3bf33ce08e78f44c1864827abac3d','2027-01-04 17:07:08.285165','pending',0,'2027-01-04 17:07:08.285165',NULL,0,'{"Message-ID": "<rota.28e4b303.d02b1cb2fbf21a40ab54c3c6852f0741@localhost>", "Auto-Submitted": "auto-generated", "X-Auto-Response-Suppress": "OOF, AutoReply"}','rota@localhost');
INSERT INTO "outbox" VALUES(17,'email','twice@example.com',NULL,0,'Help desk, ticket 6','We have your query, and it is in line. Please open the link below and confirm that you sent it. If you did not, do not reply: you can say so there, or ignore this.

To write to us, reply to this email, or use your ticket''s page:
http://127.0.0.1:8000/ticket/aq2DCM60Q-oANEfX0lCpQjW-FkcJiTBR?confirm=QFN3VLpPjrHae3QyqLyuTKa4r6j9fL7x

Anyone who has this email or that link can read your ticket.

Help desk
Reference: rota-d8861c5f77e20544b0f7d2fe9f14d1e7
','query 6',NULL,'query-6','eac3bf33ce08e78f44c1864827abac3d','2027-01-04 17:07:08.291889','pending',0,'2027-01-04 17:07:08.291889',NULL,0,'{"Message-ID": "<rota.9d640573.d8861c5f77e20544b0f7d2fe9f14d1e7@localhost>", "Auto-Submitted": "auto-generated", "X-Auto-Response-Suppress": "OOF, AutoReply"}','rota@localhost');
INSERT INTO "outbox" VALUES(18,'email','twice@example.com',NULL,0,'Re: Help desk, ticket 5','Your tickets 5 and 6 are about the same thing, so we have merged them into ticket 5.

To keep them private, the link to ticket 5 shows nothing new until you confirm here that you sent it:
http://127.0.0.1:8000/ticket/U1doxlXMI8CI7vUGpv2exGJJBkU1V1sK?confirm=e5VksI29ApYYxMjO4T2zXNDcJ2TkkkgL

To keep them private, the link to ticket 6 shows nothing new until you confirm here that you sent it:
http://127.0.0.1:8000/ticket/aq2DCM60Q-oANEfX0lCpQjW-FkcJiTBR?confirm=QFN3VLpPjrHae3QyqLyuTKa4r6j9fL7x

To write to us, reply to this email, or use your ticket''s page:
http://127.0.0.1:8000/ticket/U1doxlXMI8CI7vUGpv2exGJJBkU1V1sK?confirm=e5VksI29ApYYxMjO4T2zXNDcJ2TkkkgL

Anyone who has this email or that link can read your ticket.

Help desk
Reference: rota-d02b1cb2fbf21a40ab54c3c6852f0741
','query 5',NULL,'query-5',NULL,'2027-01-04 17:07:08.302583','pending',0,'2027-01-04 17:07:08.302583',NULL,0,'{"Message-ID": "<rota.c46d76a2.d02b1cb2fbf21a40ab54c3c6852f0741@localhost>", "Auto-Submitted": "auto-replied", "X-Auto-Response-Suppress": "OOF, AutoReply", "In-Reply-To": "<rota.9d640573.d8861c5f77e20544b0f7d2fe9f14d1e7@localhost>", "References": "<rota.28e4b303.d02b1cb2fbf21a40ab54c3c6852f0741@localhost> <rota.9d640573.d8861c5f77e20544b0f7d2fe9f14d1e7@localhost>"}','rota@localhost');
INSERT INTO "outbox" VALUES(19,'email','customer@example.com',NULL,0,'Help desk, ticket 7','We have your query, and it is in line. Please open the link below and confirm that you sent it. If you did not, do not reply: you can say so there, or ignore this.

To write to us, reply to this email, or use your ticket''s page:
http://127.0.0.1:8000/ticket/d2-qa9AExTyT30WVk6V3Cns2H5OIbT8s?confirm=GHG5yJcrQrzy6cpfWUvGt4ZSjRmAQesP

Anyone who has this email or that link can read your ticket.

Help desk
Reference: rota-ba6405974da65902d9f601c8e764a0a2
','query 7',NULL,'query-7','e233d4a29013e9d87150c6237c6777be','2027-01-04 17:07:08.364274','pending',0,'2027-01-04 17:07:08.364274',NULL,0,'{"Message-ID": "<rota.bab40955.ba6405974da65902d9f601c8e764a0a2@localhost>", "Auto-Submitted": "auto-generated", "X-Auto-Response-Suppress": "OOF, AutoReply"}','rota@localhost');
CREATE TABLE outbox_files (
	id INTEGER NOT NULL, 
	message_id INTEGER NOT NULL, 
	name TEXT NOT NULL, 
	data BLOB NOT NULL, 
	CONSTRAINT pk_outbox_files PRIMARY KEY (id), 
	CONSTRAINT fk_outbox_files_message_id FOREIGN KEY(message_id) REFERENCES outbox (id) ON DELETE CASCADE
);
INSERT INTO "outbox_files" VALUES(1,14,'o.txt',X'6F7574');
CREATE TABLE output (
	attempt_id INTEGER NOT NULL, 
	start INTEGER NOT NULL, 
	data BLOB NOT NULL, 
	CONSTRAINT pk_output PRIMARY KEY (attempt_id, start), 
	CONSTRAINT fk_output_attempt_id FOREIGN KEY(attempt_id) REFERENCES attempts (id) ON DELETE CASCADE
);
INSERT INTO "output" VALUES(1,0,X'1B5B33316D7465616D2D707269766174651B5B306D0A');
INSERT INTO "output" VALUES(2,0,X'1B5B33316D7465616D2D707269766174651B5B306D0A');
INSERT INTO "output" VALUES(6,0,X'49742077656E742077726F6E672E');
CREATE TABLE pending_dates (
	job_id CHAR(32) NOT NULL, 
	business_date DATE NOT NULL, 
	date_is_chosen BOOLEAN NOT NULL, 
	future_until DATETIME, 
	origin_slot DATETIME, 
	along_from CHAR(32), 
	CONSTRAINT pk_pending_dates PRIMARY KEY (job_id, business_date), 
	CONSTRAINT fk_pending_dates_job_id FOREIGN KEY(job_id) REFERENCES jobs (id)
);
INSERT INTO "pending_dates" VALUES('437fa4dae4c441e787a55e80bdfe1330','2026-12-31',1,NULL,NULL,NULL);
CREATE TABLE pools (
	name TEXT NOT NULL, 
	max_running INTEGER NOT NULL, 
	CONSTRAINT pk_pools PRIMARY KEY (name)
);
INSERT INTO "pools" VALUES('dmz',5);
CREATE TABLE processes (
	id TEXT NOT NULL, 
	kind VARCHAR(32) NOT NULL, 
	host TEXT NOT NULL, 
	pid INTEGER NOT NULL, 
	version TEXT NOT NULL, 
	pools JSON NOT NULL, 
	capacity INTEGER NOT NULL, 
	draining BOOLEAN NOT NULL, 
	told_to_drain BOOLEAN NOT NULL, 
	key_print TEXT NOT NULL, 
	skew DOUBLE NOT NULL, 
	seen_at DATETIME NOT NULL, stopped BOOLEAN DEFAULT 0 NOT NULL, replaced BOOLEAN DEFAULT 0 NOT NULL, only VARCHAR(32), load_average DOUBLE, abilities JSON, 
	CONSTRAINT pk_processes PRIMARY KEY (id)
);
CREATE TABLE published_rotas (
	advisor_id INTEGER NOT NULL, 
	monday DATE NOT NULL, 
	repeats BOOLEAN NOT NULL, 
	rota JSON NOT NULL, 
	CONSTRAINT pk_published_rotas PRIMARY KEY (advisor_id, monday, repeats), 
	CONSTRAINT fk_published_rotas_advisor_id FOREIGN KEY(advisor_id) REFERENCES users (id)
);
INSERT INTO "published_rotas" VALUES(4,'2027-01-18',0,'{"timezone": "UTC", "shifts": [{"day": "mon", "start": "09:00", "end": "13:00"}, {"day": "tue", "start": "09:00", "end": "13:00"}], "breaks": [], "stay_late": false}');
CREATE TABLE queries (
	number INTEGER NOT NULL PRIMARY KEY AUTOINCREMENT, 
	"key" TEXT NOT NULL, 
	name TEXT NOT NULL, 
	email TEXT, 
	subject TEXT NOT NULL, 
	body TEXT NOT NULL, 
	topic_id INTEGER, 
	posted_at DATETIME NOT NULL, 
	link_mailed BOOLEAN NOT NULL, 
	erased BOOLEAN NOT NULL, 
	state VARCHAR(32) NOT NULL, 
	since DATETIME NOT NULL, 
	not_before DATETIME, 
	prefer_id INTEGER, 
	avoid_id INTEGER, 
	passed_over TEXT, 
	reminded BOOLEAN NOT NULL, 
	expected_from DATETIME, 
	expected_to DATETIME, 
	promised_from DATETIME, 
	promised_to DATETIME, 
	first_started_at DATETIME, 
	rating INTEGER, email_token TEXT, email_confirmed_at DATETIME, cancel_reason TEXT, by_email BOOLEAN DEFAULT 0 NOT NULL, bounce_unseen BOOLEAN DEFAULT 0 NOT NULL, link_trusted BOOLEAN DEFAULT 0 NOT NULL, snoozed BOOLEAN DEFAULT 0 NOT NULL, full_body TEXT, reply_token TEXT, disown_token TEXT, bounce TEXT, mail_ids JSON, excluded JSON, clock_spans JSON, failed_mail_id INTEGER, merged_into INTEGER, advisor_id INTEGER, link_frozen_at DATETIME, reserved_until DATETIME, first_due_at DATETIME, clock_from DATETIME, first_replied_at DATETIME, clock_seconds DOUBLE, first_reply_seconds DOUBLE, first_reply_target DOUBLE, resolution_target DOUBLE, expected_roughly BOOLEAN DEFAULT 0 NOT NULL, told_of_delay BOOLEAN DEFAULT 0 NOT NULL, promise_basis JSON, 
	CONSTRAINT fk_queries_topic_id FOREIGN KEY(topic_id) REFERENCES topics (id), 
	CONSTRAINT uq_queries_key UNIQUE ("key")
);
INSERT INTO "queries" VALUES(1,'jNPCE--ryBUaq6zDJH6wYe3oXf8DSPr9','Customer','customer@example.com','Help','Please',1,'2027-01-04 17:07:03.480837',1,0,'in_progress','2027-01-04 17:07:03.480837',NULL,NULL,NULL,NULL,0,NULL,NULL,NULL,NULL,'2027-01-04 17:07:03.480837',NULL,'fht467HXzBSEcE7VocdXtitwCFDMlV41','2027-01-04 17:07:03.480837',NULL,0,0,0,0,NULL,'4bff3e35c3c030401d891b17c71a7a3b',NULL,NULL,'["<rota.8ff414c7.4bff3e35c3c030401d891b17c71a7a3b@localhost>"]',NULL,'[]',NULL,NULL,4,NULL,NULL,NULL,'2027-01-04 17:07:03.480837',NULL,0.0,NULL,NULL,NULL,0,0,NULL);
INSERT INTO "queries" VALUES(2,'AXesXzzqmNjdibi0hKTRDemRD2LEYNNI','Customer','customer@example.com','Help','Please',NULL,'2027-01-04 17:07:03.480837',1,0,'cancelled','2027-01-04 17:07:07.926779',NULL,NULL,NULL,NULL,0,NULL,NULL,NULL,NULL,NULL,NULL,'EEXlm5nV0FAMuGR3zNgRu2Oh87oH8QEV',NULL,'Asked twice',0,0,0,0,NULL,'efcfd59c122d8b00276e0ebdd2772717',NULL,NULL,'["<rota.96877890.efcfd59c122d8b00276e0ebdd2772717@localhost>"]',NULL,'[[1799082423.480837, 1799082427.926779]]',NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,4.446,NULL,36.0,NULL,0,0,NULL);
INSERT INTO "queries" VALUES(3,'hwyT51XMx4lLfhzUaLnTvTieUWc2sPiE','Customer','customer@example.com','WWWWWWWWWWWWWWWWWWWWWWWWWWWWWWWWWWWWWWWWWWWWWWWWWWWWWWWWWWWWWWWWWWWWWWWWWWWWWWWWWWWWWWWWWWWWWWWWWWWWWWWWWWWWWWWWWWWWWWWWWWWWWWWWWWWWWWWWWWWWWWWWWWWWWWWWWWWWWWWWWWWWWWWWWWWWWWWWWWWWWWWWWWWWWWWWWWWWWWWW','Please',NULL,'2027-01-04 17:07:03.480837',1,0,'cancelled','2027-01-04 17:07:07.937329',NULL,NULL,NULL,NULL,0,NULL,NULL,NULL,NULL,NULL,NULL,'b7I9MGtQn7M_bXMXJYbPT6fjBhJiSiNm','2027-01-04 17:07:03.480837','Asked twice',0,0,0,0,NULL,'433474e5e6e14292919f4d9f469f92df',NULL,NULL,'["<rota.ab50cadf.433474e5e6e14292919f4d9f469f92df@localhost>"]',NULL,'[[1799082423.480837, 1799082427.937329]]',NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,4.456,NULL,36.0,NULL,0,0,NULL);
INSERT INTO "queries" VALUES(4,'gPmiaR_mr4YCZy3cUveW3biGVjEZgWlk','Sample Customer','customer@example.com','By email','Please help.',NULL,'2027-01-04 17:07:07.947039',1,0,'resolved','2027-01-04 17:07:08.264318',NULL,NULL,NULL,NULL,0,NULL,NULL,'2027-01-04 17:07:00.000000','2027-01-04 17:12:00.000000','2027-01-04 17:07:08.238605',5,'pukiMUtMVpKzcpHFrflxK7uBQk6KKHcM',NULL,NULL,1,0,1,0,NULL,'65ac5a9270f2379ad9e2728c9a59e1e5',NULL,NULL,'["<179908242794.31972.3340271515227547582@example.com>"]',NULL,'[[1799082427.947039, 1799082428.264318]]',NULL,NULL,6,NULL,NULL,NULL,NULL,'2027-01-04 17:07:08.251836',0.317,0.305,36.0,NULL,1,0,NULL);
INSERT INTO "queries" VALUES(5,'U1doxlXMI8CI7vUGpv2exGJJBkU1V1sK','Customer','twice@example.com','Snoozed','Please',NULL,'2027-01-04 17:07:08.285165',1,0,'waiting','2027-01-04 17:07:08.350980','2027-01-11 17:07:08.348583',6,NULL,NULL,0,'2027-01-11 17:07:08.348583','2027-01-11 17:11:00.000000','2027-01-04 17:07:00.000000','2027-01-04 17:10:00.000000','2027-01-04 17:07:08.344376',NULL,'e5VksI29ApYYxMjO4T2zXNDcJ2TkkkgL','2027-01-04 17:07:08.297975',NULL,0,0,0,1,NULL,'d02b1cb2fbf21a40ab54c3c6852f0741',NULL,NULL,'["<rota.28e4b303.d02b1cb2fbf21a40ab54c3c6852f0741@localhost>", "<rota.9d640573.d8861c5f77e20544b0f7d2fe9f14d1e7@localhost>"]',NULL,'[[1799082428.285165, 1799082428.302583]]',NULL,NULL,6,'2027-01-04 17:07:08.302583','2027-01-11 19:07:08.348583',NULL,'2027-01-04 17:07:08.302583',NULL,0.017,NULL,NULL,NULL,1,0,NULL);
INSERT INTO "queries" VALUES(6,'aq2DCM60Q-oANEfX0lCpQjW-FkcJiTBR','Customer','twice@example.com','Merged','Please',NULL,'2027-01-04 17:07:08.291889',1,0,'cancelled','2027-01-04 17:07:08.302583',NULL,NULL,NULL,NULL,0,NULL,NULL,NULL,NULL,NULL,NULL,'QFN3VLpPjrHae3QyqLyuTKa4r6j9fL7x','2027-01-04 17:07:08.297975',NULL,0,0,0,0,NULL,'d8861c5f77e20544b0f7d2fe9f14d1e7',NULL,NULL,'["<rota.9d640573.d8861c5f77e20544b0f7d2fe9f14d1e7@localhost>"]',NULL,'[[1799082428.291889, 1799082428.302583]]',NULL,5,NULL,'2027-01-04 17:07:08.302583',NULL,NULL,NULL,NULL,0.011,NULL,36.0,NULL,0,0,NULL);
INSERT INTO "queries" VALUES(7,'d2-qa9AExTyT30WVk6V3Cns2H5OIbT8s','Customer','customer@example.com','Promised','Please',NULL,'2027-01-04 17:07:08.364274',1,0,'waiting','2027-01-04 17:07:08.364274',NULL,NULL,NULL,NULL,0,'2027-01-04 17:07:00.000000','2027-01-04 17:09:00.000000','2027-01-04 17:07:00.000000','2027-01-04 17:09:00.000000',NULL,NULL,'GHG5yJcrQrzy6cpfWUvGt4ZSjRmAQesP',NULL,NULL,0,0,0,0,NULL,'ba6405974da65902d9f601c8e764a0a2',NULL,NULL,'["<rota.bab40955.ba6405974da65902d9f601c8e764a0a2@localhost>"]',NULL,'[]',NULL,NULL,NULL,NULL,NULL,NULL,'2027-01-04 17:07:08.364274',NULL,0.0,NULL,NULL,NULL,1,0,'{"low": 1799082420.0, "mid": 1799082436.9200876, "high": 1799082540.0, "is_rough": true, "basis": {"kind": "open", "place": 1, "features": [0.020595073699951172, 6.239501922189296, 0, 2.967221920953594, 427.50057884999995, 427.50057884999995, 213.75028942499998, 24.958007688757185, 24.958007688757185, 24.958007688757185, 24.958007688757185, 24.958007688757185, 24.958007688757185, 0.0, 0.0, 0.059211015701293945, 0.11692571640014648, 0.11692571640014648], "played": 0.020595073699951172, "played_stdev": 0.0, "length": 1710.0023153999998, "clock": {"origin": 1799082428.370076, "closures": []}, "after_hours": null}, "mean": 8.550011577, "scale": 22.770637429161063, "night": null, "night_chance": 0.0}');
CREATE TABLE query_messages (
	id INTEGER NOT NULL, 
	query_number INTEGER NOT NULL, 
	voice VARCHAR(32) NOT NULL, 
	author TEXT, 
	text TEXT NOT NULL, 
	at DATETIME NOT NULL, 
	file_name TEXT, 
	file BLOB, full_text TEXT, merged_from INTEGER, 
	CONSTRAINT pk_query_messages PRIMARY KEY (id), 
	CONSTRAINT fk_query_messages_query_number FOREIGN KEY(query_number) REFERENCES queries (number)
);
INSERT INTO "query_messages" VALUES(1,1,'customer',NULL,'More','2027-01-04 17:07:03.480837','a.txt',X'66696C65',NULL,NULL);
INSERT INTO "query_messages" VALUES(2,1,'staff_event',NULL,'Offered to holder.','2027-01-04 17:07:03.480837',NULL,NULL,NULL,NULL);
INSERT INTO "query_messages" VALUES(3,1,'staff_event',NULL,'holder started on it.','2027-01-04 17:07:03.480837',NULL,NULL,NULL,NULL);
INSERT INTO "query_messages" VALUES(4,2,'event',NULL,'Cancelled by admin: Asked twice','2027-01-04 17:07:07.926779',NULL,NULL,NULL,NULL);
INSERT INTO "query_messages" VALUES(5,3,'event',NULL,'Cancelled by admin: Asked twice','2027-01-04 17:07:07.937329',NULL,NULL,NULL,NULL);
INSERT INTO "query_messages" VALUES(6,4,'customer',NULL,'','2027-01-04 17:07:07.947039','in.txt',X'696E',NULL,NULL);
INSERT INTO "query_messages" VALUES(7,4,'staff_event',NULL,'Offered to answerer.','2027-01-04 17:07:08.218010',NULL,NULL,NULL,NULL);
INSERT INTO "query_messages" VALUES(8,4,'staff_event',NULL,'answerer started on it.','2027-01-04 17:07:08.238605',NULL,NULL,NULL,NULL);
INSERT INTO "query_messages" VALUES(9,4,'reply','answerer','See','2027-01-04 17:07:08.251836','o.txt',X'6F7574',NULL,NULL);
INSERT INTO "query_messages" VALUES(10,4,'answer','answerer','Done','2027-01-04 17:07:08.264318',NULL,NULL,NULL,NULL);
INSERT INTO "query_messages" VALUES(11,4,'staff_event',NULL,'answerer resolved it.','2027-01-04 17:07:08.264318',NULL,NULL,NULL,NULL);
INSERT INTO "query_messages" VALUES(12,5,'event',NULL,'Ticket 6 is closed as a duplicate.','2027-01-04 17:07:08.302583',NULL,NULL,NULL,6);
INSERT INTO "query_messages" VALUES(13,5,'customer',NULL,'Merged

Please','2027-01-04 17:07:08.291888',NULL,NULL,NULL,6);
INSERT INTO "query_messages" VALUES(14,5,'event',NULL,'Ticket 6 is merged into this one, by admin.','2027-01-04 17:07:08.302583',NULL,NULL,NULL,NULL);
INSERT INTO "query_messages" VALUES(15,5,'staff_event',NULL,'Offered to answerer.','2027-01-04 17:07:08.330254',NULL,NULL,NULL,NULL);
INSERT INTO "query_messages" VALUES(16,5,'staff_event',NULL,'answerer started on it.','2027-01-04 17:07:08.344376',NULL,NULL,NULL,NULL);
INSERT INTO "query_messages" VALUES(17,5,'staff_event',NULL,'answerer snoozed it.','2027-01-04 17:07:08.350980',NULL,NULL,NULL,NULL);
CREATE TABLE replies (
	"key" TEXT NOT NULL, 
	request TEXT NOT NULL, 
	status INTEGER NOT NULL, 
	headers JSON NOT NULL, 
	body BLOB NOT NULL, 
	created_at DATETIME NOT NULL, 
	CONSTRAINT pk_replies PRIMARY KEY ("key")
);
INSERT INTO "replies" VALUES('1ad5951dc0bdfc831353e5f985167f017299241f711fcea20c515abf36e9c882','dbef755a6ac08de34cdacfc816e4010bb135081190bfde4070da242f741a481c',201,'{"Content-Type": "application/json", "Content-Length": "144"}',X'7B226964223A312C22706F6F6C223A22646D7A222C227374617274735F6174223A22323032372D30312D30345431373A30373A30372E3831335A222C22656E64735F6174223A22323032372D31302D33315431373A30373A30372E3733303637305A222C22726561736F6E223A224E6577206469736B73222C2261667465725F726573746F7265223A66616C73657D0A','2027-01-04 17:07:07.811658');
CREATE TABLE report_parts (
	report_id INTEGER NOT NULL, 
	number INTEGER NOT NULL, 
	data BLOB NOT NULL, 
	CONSTRAINT pk_report_parts PRIMARY KEY (report_id, number), 
	CONSTRAINT fk_report_parts_report_id FOREIGN KEY(report_id) REFERENCES reports (id) ON DELETE CASCADE
);
INSERT INTO "report_parts" VALUES(1,0,X'EFBBBF69642C7465616D2C6A6F622C76657273696F6E2C747269676765722C73746174652C736C6F74732C6475655F61742C737461727465645F61742C66696E69736865645F61742C617474656D7074732C657869745F636F64652C706F6F6C2C726561736F6E2C6475726174696F6E5F7365636F6E64730D0A312C6D61696E2C6A6F622C322C61645F686F632C7375636365656465642C312C323032372D30312D30345431373A30373A30322E3438305A2C323032372D30312D30345431373A30373A30322E3438305A2C323032372D30312D30345431373A30373A30322E3438305A2C312C302C64656661756C742C2C302E300D0A');
CREATE TABLE reports (
	id INTEGER NOT NULL, 
	kind TEXT NOT NULL, 
	format TEXT NOT NULL, 
	since DATETIME NOT NULL, 
	until DATETIME NOT NULL, 
	teams JSON, 
	of_the_desk BOOLEAN NOT NULL, 
	CONSTRAINT pk_reports PRIMARY KEY (id), 
	CONSTRAINT fk_reports_id FOREIGN KEY(id) REFERENCES tasks (id) ON DELETE CASCADE
);
INSERT INTO "reports" VALUES(1,'runs','csv','2026-12-05 17:07:03.480837','2027-01-04 17:07:03.480837','[1]',0);
CREATE TABLE resource_allocations (
	run_id INTEGER NOT NULL, 
	name TEXT NOT NULL, 
	team_id INTEGER NOT NULL, 
	lender_id INTEGER NOT NULL, 
	units INTEGER NOT NULL, 
	safe_to_repeat BOOLEAN NOT NULL, 
	lost_after_run_id INTEGER, 
	CONSTRAINT pk_resource_allocations PRIMARY KEY (run_id, name), 
	CONSTRAINT fk_resource_allocations_run_id FOREIGN KEY(run_id) REFERENCES runs (id) ON DELETE CASCADE
);
INSERT INTO "resource_allocations" VALUES(11,'ledger',1,0,1,0,12);
CREATE TABLE resource_changes (
	id INTEGER NOT NULL PRIMARY KEY AUTOINCREMENT, 
	team_id INTEGER NOT NULL
);
CREATE TABLE resource_requests (
	run_id INTEGER NOT NULL, 
	name TEXT NOT NULL, 
	team_id INTEGER NOT NULL, 
	lender_id INTEGER NOT NULL, 
	units INTEGER NOT NULL, 
	within_id INTEGER NOT NULL, 
	for_box_id INTEGER, 
	is_backfill BOOLEAN NOT NULL, 
	due_at DATETIME NOT NULL, 
	called_at DATETIME, 
	is_passed_over BOOLEAN NOT NULL, 
	CONSTRAINT pk_resource_requests PRIMARY KEY (run_id, name), 
	CONSTRAINT fk_resource_requests_run_id FOREIGN KEY(run_id) REFERENCES runs (id) ON DELETE CASCADE
);
INSERT INTO "resource_requests" VALUES(12,'ledger',1,0,1,0,NULL,0,'2027-01-04 17:07:07.700891',NULL,0);
CREATE TABLE resources (
	team_id INTEGER NOT NULL, 
	name TEXT NOT NULL, 
	units INTEGER NOT NULL, 
	set_by TEXT NOT NULL, 
	set_at DATETIME NOT NULL, 
	CONSTRAINT pk_resources PRIMARY KEY (team_id, name), 
	CONSTRAINT fk_resources_team_id FOREIGN KEY(team_id) REFERENCES teams (id)
);
INSERT INTO "resources" VALUES(1,'key',1,'admin@example.com','2027-01-04 17:07:03.480837');
INSERT INTO "resources" VALUES(1,'ledger',1,'admin@example.com','2027-01-04 17:07:07.631586');
CREATE TABLE rota_drafts (
	id INTEGER NOT NULL PRIMARY KEY AUTOINCREMENT, 
	monday DATE NOT NULL, 
	created_at DATETIME NOT NULL, 
	rotas JSON NOT NULL, 
	demand JSON NOT NULL, 
	arrivals JSON
);
INSERT INTO "rota_drafts" VALUES(2,'2027-01-25','2027-01-04 17:07:03.480837','{"4": {"rota": {"timezone": "UTC", "shifts": [{"day": "mon", "start": "09:00", "end": "13:00"}, {"day": "tue", "start": "09:00", "end": "13:00"}], "breaks": [], "stay_late": false}, "days": ["mon", "tue"]}}','{}',NULL);
CREATE TABLE run_events (
	id INTEGER NOT NULL, 
	run_id INTEGER NOT NULL, 
	at DATETIME NOT NULL, 
	state VARCHAR(32) NOT NULL, 
	note TEXT, 
	CONSTRAINT pk_run_events PRIMARY KEY (id), 
	CONSTRAINT fk_run_events_run_id FOREIGN KEY(run_id) REFERENCES runs (id) ON DELETE CASCADE
);
INSERT INTO "run_events" VALUES(1,1,'2027-01-04 17:07:02.480837','running','Attempt 1 started on worker.');
INSERT INTO "run_events" VALUES(2,1,'2027-01-04 17:07:02.480837','succeeded',NULL);
INSERT INTO "run_events" VALUES(3,2,'2027-01-04 17:07:03.480837','running','Attempt 1 started on worker.');
INSERT INTO "run_events" VALUES(4,2,'2027-01-04 17:07:03.480837','failed','It went wrong.');
INSERT INTO "run_events" VALUES(5,3,'2027-01-04 17:07:03.480837','cancelled','Cancelled by admin@example.com.');
INSERT INTO "run_events" VALUES(6,4,'2027-01-04 17:07:07.408498','running','The box opened.');
INSERT INTO "run_events" VALUES(7,6,'2027-01-04 17:07:07.408498','waiting','Waits for s(extract).');
INSERT INTO "run_events" VALUES(8,5,'2027-01-04 17:07:07.408498','running','Attempt 1 started on worker.');
INSERT INTO "run_events" VALUES(9,5,'2027-01-04 17:07:07.445076','succeeded',NULL);
INSERT INTO "run_events" VALUES(10,6,'2027-01-04 17:07:07.448375','waiting','Its condition holds.');
INSERT INTO "run_events" VALUES(11,7,'2027-01-04 17:07:07.448375','waiting','Waits for its turn among its fan-out''s items.');
INSERT INTO "run_events" VALUES(12,8,'2027-01-04 17:07:07.448375','waiting','Waits for its turn among its fan-out''s items.');
INSERT INTO "run_events" VALUES(13,6,'2027-01-04 17:07:07.448375','running','It fans out over 2 items.');
INSERT INTO "run_events" VALUES(14,7,'2027-01-04 17:07:07.448375','waiting','Its turn came.');
INSERT INTO "run_events" VALUES(15,8,'2027-01-04 17:07:07.448375','waiting','Its turn came.');
INSERT INTO "run_events" VALUES(16,7,'2027-01-04 17:07:07.448375','running','Attempt 1 started on worker.');
INSERT INTO "run_events" VALUES(17,8,'2027-01-04 17:07:07.448375','running','Attempt 1 started on worker.');
INSERT INTO "run_events" VALUES(18,7,'2027-01-04 17:07:07.482863','succeeded',NULL);
INSERT INTO "run_events" VALUES(19,8,'2027-01-04 17:07:07.484925','succeeded',NULL);
INSERT INTO "run_events" VALUES(20,6,'2027-01-04 17:07:07.486483','succeeded',NULL);
INSERT INTO "run_events" VALUES(21,4,'2027-01-04 17:07:07.486483','succeeded',NULL);
INSERT INTO "run_events" VALUES(22,9,'2027-01-04 17:07:07.530342','running','Its start was not reported.');
INSERT INTO "run_events" VALUES(23,9,'2027-01-04 17:07:07.530342','failed','Exit code 3.');
INSERT INTO "run_events" VALUES(24,10,'2027-01-04 17:07:07.620973','running','Attempt 1 started on worker.');
INSERT INTO "run_events" VALUES(25,10,'2027-01-04 17:07:07.626466','succeeded',NULL);
INSERT INTO "run_events" VALUES(26,11,'2027-01-04 17:07:07.671630','running','Attempt 1 started on worker.');
INSERT INTO "run_events" VALUES(27,12,'2027-01-04 17:07:07.711154','waiting','Waits for 1 unit of ledger.');
INSERT INTO "run_events" VALUES(28,11,'2027-01-04 17:07:07.721711','lost','It went wrong.');
CREATE TABLE run_notices (
	id INTEGER NOT NULL, 
	run_id INTEGER NOT NULL, 
	CONSTRAINT pk_run_notices PRIMARY KEY (id)
);
CREATE TABLE run_summaries (
	axis VARCHAR(32) NOT NULL, 
	bucket INTEGER NOT NULL, 
	team_id INTEGER NOT NULL, 
	runs INTEGER NOT NULL, 
	failures INTEGER NOT NULL, 
	pool_use JSON NOT NULL, 
	durations BLOB NOT NULL, 
	lateness BLOB NOT NULL, 
	CONSTRAINT pk_run_summaries PRIMARY KEY (axis, bucket, team_id)
);
CREATE TABLE runs (
	id INTEGER NOT NULL PRIMARY KEY AUTOINCREMENT, 
	job_id CHAR(32) NOT NULL, 
	team_id INTEGER NOT NULL, 
	pool TEXT NOT NULL, 
	version INTEGER NOT NULL, 
	"trigger" VARCHAR(32) NOT NULL, 
	state VARCHAR(32) NOT NULL, 
	reason TEXT, 
	due_at DATETIME NOT NULL, 
	slot DATETIME, 
	slots INTEGER NOT NULL, 
	last_slot DATETIME, 
	ready_at DATETIME, 
	hold VARCHAR(32), 
	started_at DATETIME, 
	finished_at DATETIME, 
	exit_code INTEGER, 
	attempts INTEGER NOT NULL, 
	stop_reason TEXT, 
	requested_by TEXT, 
	env JSON, 
	timeout DOUBLE, 
	replay_of INTEGER, 
	correlation TEXT, 
	box_run_id INTEGER, 
	cleared BOOLEAN NOT NULL, 
	forced BOOLEAN NOT NULL, 
	releases BOOLEAN NOT NULL, run_seconds DOUBLE, backfill_id INTEGER, reason_code VARCHAR(32), business_date DATE, date_is_chosen BOOLEAN DEFAULT 0 NOT NULL, future_until DATETIME, origin_slot DATETIME, along_from CHAR(32), sources JSON, inputs JSON, globals JSON, outputs JSON, result_number INTEGER, members_created BOOLEAN DEFAULT 0 NOT NULL, times_out_at DATETIME, item_count INTEGER, item TEXT, item_index INTEGER DEFAULT '0' NOT NULL, uses_resources BOOLEAN DEFAULT 0 NOT NULL, machine TEXT, parameters JSON, from_outside BOOLEAN DEFAULT 0 NOT NULL, ping_key TEXT, 
	CONSTRAINT fk_runs_job_id FOREIGN KEY(job_id) REFERENCES jobs (id), 
	CONSTRAINT uq_runs_job_id_slot UNIQUE (job_id, slot)
);
INSERT INTO "runs" VALUES(1,'9ac4367518e249c2a79ffa5669a556d6',1,'default',2,'ad_hoc','succeeded',NULL,'2027-01-04 17:07:02.480837',NULL,1,NULL,NULL,NULL,'2027-01-04 17:07:02.480837','2027-01-04 17:07:02.480837',0,1,NULL,'admin@example.com','{}',NULL,NULL,NULL,NULL,0,0,0,0.0,NULL,NULL,'2027-01-04',0,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,0,NULL,NULL,NULL,0,0,NULL,'{"NOTE": null, "COUNT": 1, "DRY_RUN": false, "DAY": null, "REGION": null}',0,NULL);
INSERT INTO "runs" VALUES(2,'9ac4367518e249c2a79ffa5669a556d6',1,'default',3,'ad_hoc','failed','It went wrong.','2027-01-04 17:07:03.480837',NULL,1,NULL,NULL,NULL,'2027-01-04 17:07:03.480837','2027-01-04 17:07:03.480837',1,1,NULL,'admin@example.com','{}',NULL,NULL,NULL,NULL,0,0,0,0.0,NULL,'attempt_result','2027-01-04',0,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,0,NULL,NULL,NULL,0,0,NULL,'{"NOTE": null, "COUNT": 1, "DRY_RUN": false, "DAY": null, "REGION": null}',0,NULL);
INSERT INTO "runs" VALUES(3,'9ac4367518e249c2a79ffa5669a556d6',1,'default',3,'backfill','cancelled','Cancelled by admin@example.com.','2020-01-01 03:00:00.000000',NULL,1,NULL,NULL,NULL,NULL,'2027-01-04 17:07:03.480837',NULL,0,NULL,'admin@example.com',NULL,NULL,NULL,NULL,NULL,0,0,0,NULL,1,'stopped','2020-01-01',1,NULL,'2020-01-01 03:00:00.000000',NULL,NULL,NULL,NULL,NULL,NULL,0,NULL,NULL,NULL,0,0,NULL,NULL,0,NULL);
INSERT INTO "runs" VALUES(4,'d4122ddc80964d02ba35010ecd66a838',1,'default',1,'ad_hoc','succeeded',NULL,'2027-01-04 17:07:07.396747',NULL,1,NULL,NULL,NULL,'2027-01-04 17:07:07.408498','2027-01-04 17:07:07.486483',NULL,0,NULL,'admin@example.com','{}',NULL,NULL,'671504853aff7ea6',NULL,0,0,1,0.077985,NULL,NULL,'2026-12-31',1,NULL,NULL,NULL,NULL,NULL,NULL,NULL,1,1,NULL,NULL,NULL,0,0,NULL,NULL,0,NULL);
INSERT INTO "runs" VALUES(5,'bd3a120228424e3196654c25c828bf70',1,'default',1,'condition','succeeded',NULL,'2027-01-04 17:07:07.396747',NULL,1,NULL,NULL,NULL,'2027-01-04 17:07:07.408498','2027-01-04 17:07:07.445061',0,1,NULL,NULL,NULL,NULL,NULL,'671504853aff7ea6',4,1,0,1,0.036563,NULL,NULL,'2026-12-31',1,NULL,NULL,NULL,'{}',NULL,NULL,'{"rows": "12", "regions": "[\"eu\", \"us\"]"}',1,0,NULL,NULL,NULL,0,0,NULL,NULL,0,NULL);
INSERT INTO "runs" VALUES(6,'1e51d91e78c1476a997f7d047540a171',1,'default',1,'condition','succeeded',NULL,'2027-01-04 17:07:07.396747',NULL,1,NULL,NULL,NULL,'2027-01-04 17:07:07.448375','2027-01-04 17:07:07.486483',NULL,0,NULL,NULL,NULL,NULL,NULL,'671504853aff7ea6',4,1,0,1,0.038108,NULL,NULL,'2026-12-31',1,NULL,NULL,NULL,'{}','{"ROWS": {"reference": "@bd3a1202-2842-4e31-9665-4c25c828bf70.rows", "run_id": 5, "value": "12"}, "ROTA_ITEMS": {"reference": "@bd3a1202-2842-4e31-9665-4c25c828bf70.regions", "run_id": 5, "value": "[\"eu\", \"us\"]"}}',NULL,NULL,1,1,NULL,2,NULL,0,0,NULL,NULL,0,NULL);
INSERT INTO "runs" VALUES(7,'1e51d91e78c1476a997f7d047540a171',1,'default',1,'condition','succeeded',NULL,'2027-01-04 17:07:07.396747',NULL,1,NULL,NULL,NULL,'2027-01-04 17:07:07.448375','2027-01-04 17:07:07.482863',0,1,NULL,NULL,NULL,NULL,NULL,'671504853aff7ea6',6,0,0,0,0.034488,NULL,NULL,'2026-12-31',1,NULL,NULL,NULL,NULL,'{"ROWS": {"reference": "@bd3a1202-2842-4e31-9665-4c25c828bf70.rows", "run_id": 5, "value": "12"}}','{"KEY": "team-private"}',NULL,NULL,0,NULL,NULL,'eu',0,0,NULL,NULL,0,NULL);
INSERT INTO "runs" VALUES(8,'1e51d91e78c1476a997f7d047540a171',1,'default',1,'condition','succeeded',NULL,'2027-01-04 17:07:07.396747',NULL,1,NULL,NULL,NULL,'2027-01-04 17:07:07.448375','2027-01-04 17:07:07.484925',0,1,NULL,NULL,NULL,NULL,NULL,'671504853aff7ea6',6,0,0,0,0.03655,NULL,NULL,'2026-12-31',1,NULL,NULL,NULL,NULL,'{"ROWS": {"reference": "@bd3a1202-2842-4e31-9665-4c25c828bf70.rows", "run_id": 5, "value": "12"}}','{"KEY": "team-private"}',NULL,NULL,0,NULL,NULL,'us',1,0,NULL,NULL,0,NULL);
INSERT INTO "runs" VALUES(9,'f4bf2157867e4c01bac4b0b66c823111',1,'default',1,'ad_hoc','failed','Exit code 3.','2027-01-04 17:07:07.530342',NULL,1,NULL,NULL,NULL,'2027-01-04 17:07:07.530342','2027-01-04 17:07:07.530342',3,1,NULL,'a ping',NULL,NULL,NULL,NULL,NULL,0,0,1,NULL,NULL,'attempt_result','2027-01-04',0,NULL,NULL,NULL,NULL,NULL,NULL,NULL,1,0,NULL,NULL,NULL,0,0,NULL,NULL,0,'e57acc10f53c55bd65c8462f1402834edd30e4f41203988a0cac5aff6122a614');
INSERT INTO "runs" VALUES(10,'44f258d8dfd34f2a9b0c578243dbc6ff',1,'default',1,'ad_hoc','succeeded',NULL,'2027-01-04 17:07:07.611184',NULL,1,NULL,NULL,NULL,'2027-01-04 17:07:07.620973','2027-01-04 17:07:07.626466',0,1,NULL,'trigger “git”',NULL,NULL,NULL,'21e3e441d586c81d',NULL,0,0,0,0.005493,NULL,NULL,'2027-01-04',0,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,0,NULL,NULL,NULL,0,0,NULL,'{"COMMIT": "a"}',1,NULL);
INSERT INTO "runs" VALUES(11,'9f6585097fb54e7a8dea4162b6c67d08',1,'default',1,'ad_hoc','lost','It went wrong.','2027-01-04 17:07:07.660129',NULL,1,NULL,NULL,NULL,'2027-01-04 17:07:07.671630','2027-01-04 17:07:07.721711',NULL,1,NULL,'admin@example.com','{}',NULL,NULL,'f4471a4e5960287a',NULL,0,0,1,0.050081,NULL,'attempt_result','2027-01-04',0,NULL,NULL,NULL,NULL,NULL,NULL,NULL,1,0,NULL,NULL,NULL,0,1,NULL,NULL,0,NULL);
INSERT INTO "runs" VALUES(12,'ad49db86865248f29b06d51c8dde2762',1,'default',1,'ad_hoc','waiting','Waits for 1 unit of ledger.','2027-01-04 17:07:07.700891',NULL,1,NULL,NULL,'resource',NULL,NULL,NULL,0,NULL,'admin@example.com','{}',NULL,NULL,'8662f53b8d39f55a',NULL,0,0,1,NULL,NULL,'resource','2027-01-04',0,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,0,NULL,NULL,NULL,0,1,NULL,NULL,0,NULL);
CREATE TABLE saved_replies (
	id INTEGER NOT NULL PRIMARY KEY AUTOINCREMENT, 
	owner_id INTEGER, 
	title TEXT NOT NULL, 
	text TEXT NOT NULL, 
	CONSTRAINT fk_saved_replies_owner_id FOREIGN KEY(owner_id) REFERENCES users (id)
);
INSERT INTO "saved_replies" VALUES(1,NULL,'Hello','Dear {{name}}');
INSERT INTO "saved_replies" VALUES(2,6,'Mine','Thank you');
CREATE TABLE search_attempt_cursor (
	attempt_id INTEGER NOT NULL, 
	CONSTRAINT pk_search_attempt_cursor PRIMARY KEY (attempt_id)
);
CREATE TABLE search_changes (
	id INTEGER NOT NULL, 
	source TEXT NOT NULL, 
	document INTEGER NOT NULL, 
	too_large BOOLEAN DEFAULT 0 NOT NULL, 
	CONSTRAINT pk_search_changes PRIMARY KEY (id)
);
INSERT INTO "search_changes" VALUES(1,'queries',1,0);
INSERT INTO "search_changes" VALUES(2,'queries',1,0);
INSERT INTO "search_changes" VALUES(3,'queries',2,0);
INSERT INTO "search_changes" VALUES(4,'queries',1,0);
INSERT INTO "search_changes" VALUES(5,'queries',1,0);
INSERT INTO "search_changes" VALUES(6,'queries',3,0);
INSERT INTO "search_changes" VALUES(7,'queries',2,0);
INSERT INTO "search_changes" VALUES(8,'queries',3,0);
INSERT INTO "search_changes" VALUES(9,'queries',4,0);
INSERT INTO "search_changes" VALUES(10,'queries',4,0);
INSERT INTO "search_changes" VALUES(11,'queries',4,0);
INSERT INTO "search_changes" VALUES(12,'queries',4,0);
INSERT INTO "search_changes" VALUES(13,'queries',4,0);
INSERT INTO "search_changes" VALUES(14,'queries',4,0);
INSERT INTO "search_changes" VALUES(15,'queries',4,0);
INSERT INTO "search_changes" VALUES(16,'queries',5,0);
INSERT INTO "search_changes" VALUES(17,'queries',6,0);
INSERT INTO "search_changes" VALUES(18,'queries',6,0);
INSERT INTO "search_changes" VALUES(19,'queries',6,0);
INSERT INTO "search_changes" VALUES(20,'queries',5,0);
INSERT INTO "search_changes" VALUES(21,'queries',6,0);
INSERT INTO "search_changes" VALUES(22,'queries',5,0);
INSERT INTO "search_changes" VALUES(23,'queries',6,0);
INSERT INTO "search_changes" VALUES(24,'queries',5,0);
INSERT INTO "search_changes" VALUES(25,'queries',5,0);
INSERT INTO "search_changes" VALUES(26,'queries',5,0);
INSERT INTO "search_changes" VALUES(27,'queries',5,0);
INSERT INTO "search_changes" VALUES(28,'queries',7,0);
CREATE TABLE search_indexes (
	source TEXT NOT NULL, 
	revision INTEGER NOT NULL, 
	build_from INTEGER NOT NULL, 
	unbuilt_below INTEGER, 
	erasures INTEGER NOT NULL, 
	purged INTEGER NOT NULL, 
	CONSTRAINT pk_search_indexes PRIMARY KEY (source)
);
CREATE TABLE search_watched_attempts (
	attempt_id INTEGER NOT NULL, 
	since DATETIME NOT NULL, 
	size INTEGER NOT NULL, 
	CONSTRAINT pk_search_watched_attempts PRIMARY KEY (attempt_id)
);
CREATE TABLE secrets (
	team_id INTEGER NOT NULL, 
	name TEXT NOT NULL, 
	sealed BLOB NOT NULL, 
	set_by TEXT NOT NULL, 
	set_at DATETIME NOT NULL, 
	CONSTRAINT pk_secrets PRIMARY KEY (team_id, name), 
	CONSTRAINT fk_secrets_team_id FOREIGN KEY(team_id) REFERENCES teams (id)
);
INSERT INTO "secrets" VALUES(1,'KEY',X'67414141414142724F39473668344172665769764A696932433973615032706F51466B58325A7A5845576A5866414D637772766347453944614145387A64466F5F6D6C6249486648585750366650704446546474533351414F3072564E47687755773D3D','admin@example.com','2027-01-04 17:07:01.480837');
CREATE TABLE signals (
	id INTEGER NOT NULL, 
	kind VARCHAR(32) NOT NULL, 
	job_id CHAR(32), 
	run_id INTEGER, 
	team_id INTEGER, 
	name TEXT, 
	result TEXT, 
	code INTEGER, 
	count INTEGER NOT NULL, 
	correlation TEXT, lane TEXT, box_run_id INTEGER, number INTEGER DEFAULT '0' NOT NULL, mends BOOLEAN DEFAULT 0 NOT NULL, done_up_to CHAR(32), steps INTEGER DEFAULT '0' NOT NULL, 
	CONSTRAINT pk_signals PRIMARY KEY (id)
);
CREATE TABLE silences (
	job_id CHAR(32) NOT NULL, 
	until DATETIME NOT NULL, 
	reason TEXT NOT NULL, 
	set_by TEXT NOT NULL, 
	CONSTRAINT pk_silences PRIMARY KEY (job_id), 
	CONSTRAINT fk_silences_job_id FOREIGN KEY(job_id) REFERENCES jobs (id)
);
INSERT INTO "silences" VALUES('d91afda503b045a1bd3b04580c446689','2027-10-31 17:07:07.730670','Known','admin@example.com');
CREATE TABLE skipped_events (
	id INTEGER NOT NULL, 
	skipped_at DATETIME NOT NULL, 
	CONSTRAINT pk_skipped_events PRIMARY KEY (id)
);
CREATE TABLE stale_quarters (
	axis VARCHAR(32) NOT NULL, 
	quarter INTEGER NOT NULL, 
	CONSTRAINT pk_stale_quarters PRIMARY KEY (axis, quarter)
);
CREATE TABLE standing_reports (
	id INTEGER NOT NULL, 
	owner_id INTEGER NOT NULL, 
	asked JSON NOT NULL, 
	covered_to DATETIME NOT NULL, 
	next_at DATETIME, team_id INTEGER, stopped_because TEXT, 
	CONSTRAINT pk_standing_reports PRIMARY KEY (id), 
	CONSTRAINT fk_standing_reports_owner_id FOREIGN KEY(owner_id) REFERENCES users (id)
);
INSERT INTO "standing_reports" VALUES(1,1,'{"kind": "runs", "format": "csv", "since": null, "until": null, "when": "schedule", "cron": "0 6 * * MON", "timezone": "UTC"}','2027-01-04 17:07:07.838827','2027-01-11 06:00:00.000000',1,NULL);
CREATE TABLE success_watches (
	rule_id INTEGER NOT NULL, 
	team_id INTEGER, 
	job_id CHAR(32), 
	CONSTRAINT pk_success_watches PRIMARY KEY (rule_id)
);
INSERT INTO "success_watches" VALUES(2,1,'d4122ddc80964d02ba35010ecd66a838');
CREATE TABLE summary_state (
	id INTEGER NOT NULL, 
	version INTEGER NOT NULL, 
	cutoff DATETIME, 
	building_from DATETIME, 
	event_id INTEGER NOT NULL, 
	event_run_id INTEGER, 
	events_read_at DATETIME, 
	CONSTRAINT pk_summary_state PRIMARY KEY (id)
);
CREATE TABLE task_args (
	task_id INTEGER NOT NULL, 
	args JSON NOT NULL, 
	CONSTRAINT pk_task_args PRIMARY KEY (task_id), 
	CONSTRAINT fk_task_args_task_id FOREIGN KEY(task_id) REFERENCES tasks (id) ON DELETE CASCADE
);
INSERT INTO "task_args" VALUES(1,'{}');
INSERT INTO "task_args" VALUES(2,'{"team": 1, "findings": [{"line": 1, "level": "approximated", "message": "elsewhere is not in Rota, so it becomes a placeholder, whose status the API sets.", "file": ""}, {"line": 4, "level": "approximated", "message": "priority has no effect in Rota.", "file": ""}], "outcome": "The team main has 1 job of this import: 1 new and paused. It waits for approval.", "held_back": []}');
INSERT INTO "task_args" VALUES(3,'{}');
CREATE TABLE tasks (
	id INTEGER NOT NULL PRIMARY KEY AUTOINCREMENT, 
	kind TEXT NOT NULL, 
	owner_id INTEGER NOT NULL, 
	title TEXT NOT NULL, 
	created_at DATETIME NOT NULL, 
	state VARCHAR(32) NOT NULL, 
	done INTEGER NOT NULL, 
	total INTEGER, 
	refusals JSON NOT NULL, 
	outcome TEXT, 
	link TEXT, 
	seen BOOLEAN NOT NULL, 
	tries INTEGER NOT NULL, 
	next_try_at DATETIME, 
	broken BOOLEAN NOT NULL, unchanged INTEGER DEFAULT '0' NOT NULL, token_scope VARCHAR(32) DEFAULT 'full' NOT NULL, token_team_id INTEGER, token_maker_id INTEGER, 
	CONSTRAINT fk_tasks_owner_id FOREIGN KEY(owner_id) REFERENCES users (id)
);
INSERT INTO "tasks" VALUES(1,'report',1,'Runs report, 5 Dec 2026 17:07 to 4 Jan 2027 17:07 UTC','2027-01-04 17:07:03.480837','done',1,1,'[]','The report has 1 row, and is kept for 30 days.','/reports/1/download',0,1,NULL,0,0,'full',NULL,NULL);
INSERT INTO "tasks" VALUES(2,'import',2,'Import of pasted text','2027-01-04 17:07:03.480837','done',0,NULL,'[]','The team main has 1 job of this import: 1 new and paused. It waits for approval.','/import/2',0,1,NULL,0,0,'full',NULL,NULL);
INSERT INTO "tasks" VALUES(3,'backtest',1,'Backtest of a file','2027-01-04 17:07:03.480837','failed',0,NULL,'[]',NULL,NULL,1,0,NULL,0,0,'full',NULL,NULL);
CREATE TABLE teams (
	id INTEGER NOT NULL, 
	name TEXT NOT NULL, 
	second_approval BOOLEAN NOT NULL, 
	max_running INTEGER, home TEXT, 
	CONSTRAINT pk_teams PRIMARY KEY (id), 
	CONSTRAINT uq_teams_name UNIQUE (name)
);
INSERT INTO "teams" VALUES(1,'main',0,NULL,'main-959cf62d');
CREATE TABLE timing_losses (
	id INTEGER NOT NULL, 
	at DATETIME NOT NULL, 
	count INTEGER NOT NULL, 
	CONSTRAINT pk_timing_losses PRIMARY KEY (id)
);
CREATE TABLE timings (
	id INTEGER NOT NULL, 
	at DATETIME NOT NULL, 
	team_id INTEGER, 
	environment TEXT NOT NULL, 
	source TEXT NOT NULL, 
	component TEXT NOT NULL, 
	operation TEXT NOT NULL, 
	stage TEXT, 
	duration DOUBLE, 
	work_item TEXT, 
	level TEXT NOT NULL, 
	message TEXT, 
	error TEXT, 
	trace TEXT, 
	correlation TEXT, 
	CONSTRAINT pk_timings PRIMARY KEY (id)
);
CREATE TABLE tokens (
	id INTEGER NOT NULL, 
	user_id INTEGER NOT NULL, 
	label TEXT NOT NULL, 
	digest TEXT NOT NULL, 
	created_at DATETIME NOT NULL, scope VARCHAR(32) DEFAULT 'full' NOT NULL, team_id INTEGER, maker_id INTEGER, expires_at DATETIME, last_used_at DATETIME, 
	CONSTRAINT pk_tokens PRIMARY KEY (id), 
	CONSTRAINT fk_tokens_user_id FOREIGN KEY(user_id) REFERENCES users (id), 
	CONSTRAINT uq_tokens_digest UNIQUE (digest)
);
INSERT INTO "tokens" VALUES(1,3,'team-private','e1a5352e6574cb97b0ecf7488f7aa55e3199d05d924c700282083cb26aa29283','2027-01-04 17:07:01.480837','full',NULL,1,'2027-01-11 17:07:01.480837',NULL);
INSERT INTO "tokens" VALUES(2,1,'t','2f19a6818b9189f5ab4b1ed1d28d2e0fef641a93e41c810c69d5afd59cb2273e','2027-01-04 17:07:07.323243','full',NULL,NULL,NULL,'2027-01-04 17:07:07.341652');
INSERT INTO "tokens" VALUES(3,1,'t','3f107dd9a277f410da3f15b43f717fb2e3860ab207c6981ef53fb0a81d7ab8a1','2027-01-04 17:07:07.883485','read',1,NULL,NULL,NULL);
INSERT INTO "tokens" VALUES(4,6,'t','8f9ae40f8c83304bad1d3efeb0bea43f313cf9cbcfa1ffe9bd39d0139ff1d69b','2027-01-04 17:07:07.896271','full',NULL,NULL,NULL,'2027-01-04 17:07:08.234691');
CREATE TABLE topic_advisors (
	topic_id INTEGER NOT NULL, 
	user_id INTEGER NOT NULL, 
	CONSTRAINT pk_topic_advisors PRIMARY KEY (topic_id, user_id), 
	CONSTRAINT fk_topic_advisors_topic_id FOREIGN KEY(topic_id) REFERENCES topics (id), 
	CONSTRAINT fk_topic_advisors_user_id FOREIGN KEY(user_id) REFERENCES users (id)
);
INSERT INTO "topic_advisors" VALUES(2,6);
CREATE TABLE topics (
	id INTEGER NOT NULL, 
	name TEXT NOT NULL, 
	minutes INTEGER NOT NULL, 
	retired BOOLEAN NOT NULL, first_reply_hours DOUBLE, resolution_hours DOUBLE, 
	CONSTRAINT pk_topics PRIMARY KEY (id), 
	CONSTRAINT uq_topics_name UNIQUE (name)
);
INSERT INTO "topics" VALUES(1,'Billing',30,0,NULL,NULL);
INSERT INTO "topics" VALUES(2,'Post',30,0,4.0,NULL);
CREATE TABLE user_roles (
	user_id INTEGER NOT NULL, 
	role VARCHAR(32) NOT NULL, 
	CONSTRAINT pk_user_roles PRIMARY KEY (user_id, role), 
	CONSTRAINT fk_user_roles_user_id FOREIGN KEY(user_id) REFERENCES users (id)
);
INSERT INTO "user_roles" VALUES(1,'admin');
INSERT INTO "user_roles" VALUES(1,'manager');
INSERT INTO "user_roles" VALUES(1,'advisor');
INSERT INTO "user_roles" VALUES(1,'developer');
INSERT INTO "user_roles" VALUES(2,'developer');
INSERT INTO "user_roles" VALUES(3,'developer');
INSERT INTO "user_roles" VALUES(4,'advisor');
INSERT INTO "user_roles" VALUES(5,'developer');
INSERT INTO "user_roles" VALUES(6,'advisor');
CREATE TABLE users (
	id INTEGER NOT NULL, 
	email TEXT NOT NULL, 
	name TEXT NOT NULL, 
	password_hash TEXT, 
	session_key TEXT NOT NULL, 
	sso_subject TEXT, 
	vouched_at DATETIME, 
	active BOOLEAN NOT NULL, 
	created_at DATETIME NOT NULL, failure_audited_at DATETIME, follows_groups BOOLEAN DEFAULT 0 NOT NULL, narrowed_roles JSON, is_service BOOLEAN DEFAULT 0 NOT NULL, 
	CONSTRAINT pk_users PRIMARY KEY (id), 
	CONSTRAINT uq_users_email UNIQUE (email), 
	CONSTRAINT uq_users_sso_subject UNIQUE (sso_subject)
);
INSERT INTO "users" VALUES(1,'admin@example.com','admin',NULL,'T77Gm_QO1si0oupV3IOG0w',NULL,NULL,1,'2027-01-04 17:07:06.453596',NULL,0,NULL,0);
INSERT INTO "users" VALUES(2,'author@example.com','author',NULL,'dbUo-necGW7LKqO91GVpZQ',NULL,NULL,1,'2027-01-04 17:07:06.481102',NULL,0,NULL,0);
INSERT INTO "users" VALUES(3,'service:main/team-private','team-private',NULL,'s-7NURcF7VL0TRxwLRO4SQ',NULL,NULL,1,'2027-01-04 17:07:01.480837',NULL,0,NULL,1);
INSERT INTO "users" VALUES(4,'holder@example.com','holder',NULL,'Vn4LaUjO7kfFr51ORJwa6Q',NULL,NULL,1,'2027-01-04 17:07:06.972945',NULL,0,NULL,0);
INSERT INTO "users" VALUES(5,'invited@example.com','invited',NULL,'hlhcLKk2r9HwE-mlgQw0lg',NULL,NULL,1,'2027-01-04 17:07:07.876781',NULL,0,'{"1": "viewer"}',0);
INSERT INTO "users" VALUES(6,'answerer@example.com','answerer',NULL,'5Kywe1xnVpjpQNFLAO5KIw',NULL,NULL,1,'2027-01-04 17:07:07.887300',NULL,0,NULL,0);
CREATE TABLE variables (
	team_id INTEGER NOT NULL, 
	name TEXT NOT NULL, 
	value TEXT NOT NULL, 
	"values" INTEGER NOT NULL, 
	set_by TEXT NOT NULL, 
	set_at DATETIME NOT NULL, 
	CONSTRAINT pk_variables PRIMARY KEY (team_id, name), 
	CONSTRAINT fk_variables_team_id FOREIGN KEY(team_id) REFERENCES teams (id)
);
INSERT INTO "variables" VALUES(1,'KEY','team-private',1,'admin@example.com','2027-01-04 17:07:03.480837');
INSERT INTO "variables" VALUES(1,'OPEN','no',1,'admin@example.com','2027-01-04 17:07:07.372628');
CREATE INDEX ix_outbox_about ON outbox (about);
CREATE INDEX ix_outbox_due ON outbox (next_try_at) WHERE next_try_at IS NOT NULL;
CREATE INDEX ix_outbox_mailbox ON outbox (mailbox, created_at) WHERE mailbox IS NOT NULL;
CREATE INDEX ix_outbox_state_noticed ON outbox (state, noticed);
CREATE INDEX ix_replies_created_at ON replies (created_at);
CREATE INDEX ix_timings_at ON timings (at);
CREATE INDEX ix_timings_trail ON timings (correlation) WHERE correlation IS NOT NULL;
CREATE INDEX ix_audit_job_id_id ON audit (job_id, id);
CREATE INDEX ix_audit_team_id_id ON audit (team_id, id);
CREATE INDEX ix_jobs_created_at_id ON jobs (created_at, id);
CREATE INDEX ix_jobs_cursor ON jobs (next_slot_at) WHERE next_slot_at IS NOT NULL;
CREATE INDEX ix_jobs_failing ON jobs (failed_run_id) WHERE failed_run_id IS NOT NULL;
CREATE INDEX ix_jobs_name_key_id ON jobs (name_key, id);
CREATE INDEX ix_jobs_pause_end ON jobs (paused_until) WHERE paused_until IS NOT NULL;
CREATE INDEX ix_jobs_pool_team_id_state ON jobs (pool, team_id, state);
CREATE UNIQUE INDEX uq_jobs_name ON jobs (team_id, name_key) WHERE state != 'deleted';
CREATE INDEX ix_one_offs_ends_at ON one_offs (ends_at);
CREATE INDEX ix_queries_email_number ON queries (email, number);
CREATE INDEX ix_queries_posted_at ON queries (posted_at);
CREATE INDEX ix_queries_state_number_not_before ON queries (state, number, not_before);
CREATE INDEX ix_standing_reports_next_at ON standing_reports (next_at);
CREATE INDEX ix_tasks_due ON tasks (next_try_at) WHERE next_try_at IS NOT NULL;
CREATE INDEX ix_tasks_owner_id_seen ON tasks (owner_id, seen);
CREATE INDEX ix_tasks_state ON tasks (state);
CREATE INDEX ix_tokens_user_id ON tokens (user_id);
CREATE INDEX ix_alert_rules_job_id ON alert_rules (job_id);
CREATE INDEX ix_alert_rules_timed ON alert_rules (timed);
CREATE INDEX ix_approvals_batch ON approvals (batch);
CREATE INDEX ix_approvals_job_id ON approvals (job_id);
CREATE INDEX ix_approvals_verdict ON approvals (verdict);
CREATE INDEX ix_assignments_advisor_id_id ON assignments (advisor_id, id);
CREATE INDEX ix_assignments_query_number ON assignments (query_number);
CREATE UNIQUE INDEX uq_assignments_open ON assignments (query_number) WHERE ended_at IS NULL;
CREATE INDEX ix_incidents_correlation ON incidents (correlation);
CREATE INDEX ix_incidents_open ON incidents (team_id, id) WHERE closed_at IS NULL;
CREATE UNIQUE INDEX uq_incidents_open ON incidents ("key") WHERE closed_at IS NULL;
CREATE INDEX ix_job_needs_use_name ON job_needs (use, name);
CREATE INDEX ix_job_periods_job_id_since ON job_periods (job_id, since);
CREATE INDEX ix_job_tags_tag ON job_tags (tag);
CREATE INDEX ix_query_messages_query_number ON query_messages (query_number);
CREATE INDEX ix_runs_begun ON runs (job_id) WHERE started_at IS NOT NULL AND finished_at IS NULL;
CREATE INDEX ix_runs_held ON runs (job_id, hold, due_at, id) WHERE hold IS NOT NULL;
CREATE INDEX ix_runs_job_id_due_at_id ON runs (job_id, due_at, id);
CREATE INDEX ix_runs_open ON runs (job_id, due_at, id) WHERE finished_at IS NULL;
CREATE INDEX ix_runs_ready ON runs (pool, team_id, ready_at) WHERE ready_at IS NOT NULL;
CREATE INDEX ix_runs_state_due_at_id ON runs (state, due_at, id);
CREATE INDEX ix_runs_trail ON runs (correlation) WHERE correlation IS NOT NULL;
CREATE INDEX ix_attempts_callback ON attempts (callback) WHERE callback IS NOT NULL;
CREATE INDEX ix_attempts_open ON attempts (worker) WHERE finished_at IS NULL;
CREATE INDEX ix_dead_letters_run_id ON dead_letters (run_id);
CREATE INDEX ix_dead_letters_state_team_id_cause ON dead_letters (state, team_id, cause);
CREATE INDEX ix_run_events_run_id ON run_events (run_id);
CREATE INDEX ix_runs_ended ON runs (state, finished_at) WHERE finished_at IS NOT NULL;
CREATE INDEX ix_browser_sessions_user_id ON browser_sessions (user_id);
CREATE INDEX ix_backfills_job_id ON backfills (job_id);
CREATE INDEX ix_runs_backfill ON runs (backfill_id) WHERE backfill_id IS NOT NULL;
CREATE INDEX ix_failed_steps_noticed ON failed_steps (noticed);
CREATE INDEX ix_runs_box ON runs (box_run_id, job_id, item_index, id) WHERE box_run_id IS NOT NULL;
CREATE INDEX ix_runs_box_state ON runs (box_run_id, state) WHERE box_run_id IS NOT NULL;
CREATE INDEX ix_runs_time_out ON runs (times_out_at) WHERE times_out_at IS NOT NULL;
CREATE INDEX ix_runs_results ON runs (job_id, business_date, result_number, id) WHERE result_number IS NOT NULL;
CREATE INDEX ix_runs_date ON runs (job_id, business_date, id) WHERE business_date IS NOT NULL;
CREATE INDEX ix_jobs_box ON jobs (box_id, id) WHERE box_id IS NOT NULL;
CREATE INDEX ix_needs_upstream ON job_needs (upstream_id, job_id) WHERE upstream_id IS NOT NULL;
CREATE INDEX ix_resource_allocations_team_id ON resource_allocations (team_id);
CREATE INDEX ix_resource_allocations_lender_id ON resource_allocations (lender_id);
CREATE INDEX ix_resource_requests_line ON resource_requests (team_id, name, lender_id, within_id, is_backfill, due_at, run_id);
CREATE INDEX ix_resource_requests_within_id ON resource_requests (within_id);
CREATE INDEX ix_resource_requests_called ON resource_requests (team_id) WHERE called_at IS NOT NULL;
CREATE INDEX ix_resource_requests_box ON resource_requests (team_id) WHERE for_box_id IS NOT NULL;
CREATE INDEX ix_deadlines_next_at ON deadlines (next_at);
CREATE INDEX ix_deadlines_unsettled ON deadlines (job_id) WHERE results_seen IS NOT NULL;
CREATE INDEX ix_deadline_outcomes_new ON deadline_outcomes (job_id) WHERE is_new;
CREATE INDEX ix_origins_format_team_id ON origins (format, team_id);
CREATE INDEX ix_applies_team_id_id ON applies (team_id, id);
CREATE INDEX ix_approvals_apply_id ON approvals (apply_id);
CREATE UNIQUE INDEX ix_machines_name ON machines (name) WHERE revoked_at IS NULL;
CREATE INDEX ix_runs_machine ON runs (machine, ready_at) WHERE machine IS NOT NULL AND ready_at IS NOT NULL;
CREATE INDEX ix_runs_ping ON runs (ping_key, id) WHERE ping_key IS NOT NULL;
CREATE INDEX ix_runs_requester ON runs (requested_by, id) WHERE requested_by IS NOT NULL;
CREATE INDEX ix_job_shares_job_id ON job_shares (job_id);
CREATE INDEX ix_job_shares_user_id ON job_shares (user_id);
CREATE INDEX ix_job_shares_team_id ON job_shares (team_id);
CREATE INDEX ix_hooks_job_id ON hooks (job_id);
CREATE INDEX ix_deliveries_hook_id_id ON deliveries (hook_id, id);
CREATE UNIQUE INDEX uq_deliveries_key ON deliveries (hook_id, "key") WHERE key IS NOT NULL;
CREATE INDEX ix_deliveries_keyed ON deliveries (at) WHERE key IS NOT NULL;
CREATE INDEX ix_deliveries_unkeyed ON deliveries (hook_id, id) WHERE key IS NULL;
CREATE UNIQUE INDEX uq_queries_reply_token ON queries (reply_token) WHERE reply_token IS NOT NULL;
CREATE INDEX ix_queries_merged ON queries (merged_into) WHERE merged_into IS NOT NULL;
CREATE INDEX ix_queries_bounced ON queries (advisor_id) WHERE bounce_unseen;
CREATE INDEX ix_incoming_mail_state_id ON incoming_mail (state, id);
CREATE INDEX ix_incoming_mail_sender ON incoming_mail (sender);
CREATE INDEX ix_incoming_mail_author_received_at ON incoming_mail (author, received_at);
CREATE INDEX ix_incoming_mail_query_number ON incoming_mail (query_number);
CREATE INDEX ix_mailbox_copies_mail_id ON mailbox_copies (mail_id);
CREATE INDEX ix_outbox_files_message_id ON outbox_files (message_id);
CREATE INDEX ix_queries_to_learn ON queries (first_started_at) WHERE promise_basis IS NOT NULL;
CREATE INDEX ix_published_rotas_monday ON published_rotas (monday);
CREATE INDEX ix_counted_lost_runs_axis_quarter ON counted_lost_runs (axis, quarter);
CREATE INDEX ix_search_changes_source_document ON search_changes (source, document);
CREATE TRIGGER search_queries_insert AFTER INSERT ON queries FOR EACH ROW BEGIN INSERT INTO search_changes (source, document) SELECT 'queries', number FROM (SELECT NEW.number AS number) AS changed; END;
CREATE TRIGGER search_queries_delete AFTER DELETE ON queries FOR EACH ROW BEGIN INSERT INTO search_changes (source, document) SELECT 'queries', number FROM (SELECT OLD.number AS number) AS changed; END;
CREATE TRIGGER search_queries_update AFTER UPDATE OF number, name, email, subject, body, full_body ON queries FOR EACH ROW BEGIN INSERT INTO search_changes (source, document) SELECT 'queries', number FROM (SELECT OLD.number AS number UNION SELECT NEW.number) AS changed; END;
CREATE TRIGGER search_query_messages_insert AFTER INSERT ON query_messages FOR EACH ROW BEGIN INSERT INTO search_changes (source, document) SELECT 'queries', number FROM (SELECT NEW.query_number AS number) AS changed; END;
CREATE TRIGGER search_query_messages_delete AFTER DELETE ON query_messages FOR EACH ROW BEGIN INSERT INTO search_changes (source, document) SELECT 'queries', number FROM (SELECT OLD.query_number AS number) AS changed; END;
CREATE TRIGGER search_query_messages_update AFTER UPDATE OF query_number, text, full_text, file_name ON query_messages FOR EACH ROW BEGIN INSERT INTO search_changes (source, document) SELECT 'queries', number FROM (SELECT OLD.query_number AS number UNION SELECT NEW.query_number) AS changed; END;
DELETE FROM "sqlite_sequence";
INSERT INTO "sqlite_sequence" VALUES('job_shares',1);
INSERT INTO "sqlite_sequence" VALUES('hooks',3);
INSERT INTO "sqlite_sequence" VALUES('deliveries',3);
INSERT INTO "sqlite_sequence" VALUES('runs',12);
INSERT INTO "sqlite_sequence" VALUES('resource_changes',4);
INSERT INTO "sqlite_sequence" VALUES('outbox',19);
INSERT INTO "sqlite_sequence" VALUES('tasks',3);
INSERT INTO "sqlite_sequence" VALUES('backfills',1);
INSERT INTO "sqlite_sequence" VALUES('queries',7);
INSERT INTO "sqlite_sequence" VALUES('incoming_mail',2);
INSERT INTO "sqlite_sequence" VALUES('applies',1);
INSERT INTO "sqlite_sequence" VALUES('machines',1);
INSERT INTO "sqlite_sequence" VALUES('rota_drafts',2);
INSERT INTO "sqlite_sequence" VALUES('saved_replies',2);
INSERT INTO "sqlite_sequence" VALUES('failed_steps',1);
COMMIT;
CREATE VIRTUAL TABLE search_terms_queries USING fts5(terms, tokenize=ascii, detail=none, columnsize=0); INSERT INTO search_terms_queries (search_terms_queries, rank) VALUES ('automerge', 0);
CREATE VIRTUAL TABLE search_terms_output USING fts5(terms, tokenize=ascii, detail=none, columnsize=0); INSERT INTO search_terms_output (search_terms_output, rank) VALUES ('automerge', 0);