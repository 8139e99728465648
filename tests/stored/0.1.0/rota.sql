BEGIN TRANSACTION;
CREATE TABLE advisors (
	user_id INTEGER NOT NULL, 
	rota JSON NOT NULL, 
	capacity INTEGER NOT NULL, 
	presence VARCHAR(32) NOT NULL, 
	presence_since DATETIME NOT NULL, 
	free_since DATETIME NOT NULL, 
	CONSTRAINT pk_advisors PRIMARY KEY (user_id), 
	CONSTRAINT fk_advisors_user_id FOREIGN KEY(user_id) REFERENCES users (id)
);
INSERT INTO "advisors" VALUES(3,'{}',1,'on','2026-12-31 16:21:48.504507','2026-12-31 16:21:48.504507');
CREATE TABLE alembic_version (
	version_num VARCHAR(32) NOT NULL, 
	CONSTRAINT alembic_version_pkc PRIMARY KEY (version_num)
);
INSERT INTO "alembic_version" VALUES('0001');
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
	imported BOOLEAN NOT NULL, 
	CONSTRAINT pk_alert_rules PRIMARY KEY (id), 
	CONSTRAINT fk_alert_rules_job_id FOREIGN KEY(job_id) REFERENCES jobs (id), 
	CONSTRAINT fk_alert_rules_team_id FOREIGN KEY(team_id) REFERENCES teams (id)
);
INSERT INTO "alert_rules" VALUES(1,1,NULL,0,'["failed", "lost", "missed", "recovered"]','{}',0,'null','webhook','https://example.com…',X'67414141414142724E6F45666C784754664C4B7A6B7846454D43324971634161554C64656271364D4B7268686F3838566550304C656258536D66633542456D674359796F77306330334D712D797847662D7261644B595569354D5879364862747A4D566744793856324232574930665F2D6B3664424B566C616E364538797267534E46696447336263646A6C',0);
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
	reason TEXT, 
	CONSTRAINT pk_approvals PRIMARY KEY (id), 
	CONSTRAINT fk_approvals_asker_id FOREIGN KEY(asker_id) REFERENCES users (id), 
	CONSTRAINT fk_approvals_job_id FOREIGN KEY(job_id) REFERENCES jobs (id), 
	CONSTRAINT fk_approvals_team_id FOREIGN KEY(team_id) REFERENCES teams (id)
);
INSERT INTO "approvals" VALUES(1,1,'847fbe1c50614ffda1c6a4396216ec66',4,NULL,NULL,NULL,NULL,NULL,1,'It has no time limit, so a run that hangs goes on for ever.',2,'2026-12-31 16:21:48.504507','pending',NULL,NULL,NULL);
CREATE TABLE assignments (
	id INTEGER NOT NULL, 
	query_number INTEGER NOT NULL, 
	advisor_id INTEGER NOT NULL, 
	state VARCHAR(32) NOT NULL, 
	offered_at DATETIME NOT NULL, 
	started_at DATETIME, 
	due_at DATETIME NOT NULL, 
	extended BOOLEAN NOT NULL, 
	ended_at DATETIME, 
	CONSTRAINT pk_assignments PRIMARY KEY (id), 
	CONSTRAINT fk_assignments_advisor_id FOREIGN KEY(advisor_id) REFERENCES users (id), 
	CONSTRAINT fk_assignments_query_number FOREIGN KEY(query_number) REFERENCES queries (number)
);
INSERT INTO "assignments" VALUES(1,1,3,'in_progress','2026-12-31 16:21:48.504507','2026-12-31 16:21:48.504507','2026-12-31 16:51:48.504507',0,NULL);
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
INSERT INTO "attempts" VALUES(1,1,1,'worker','succeeded',NULL,'2026-12-31 16:21:47.504507','2026-12-31 16:21:47.504507',0,NULL,NULL,NULL,0);
INSERT INTO "attempts" VALUES(2,2,1,'worker','failed','It went wrong.','2026-12-31 16:21:48.504507','2026-12-31 16:21:48.504507',1,NULL,NULL,NULL,0);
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
INSERT INTO "audit" VALUES(1,'2026-12-31 16:21:51.285409','tests','team.created','main','',1,NULL);
INSERT INTO "audit" VALUES(2,'2026-12-31 16:21:51.285409','tests','person.added','admin@example.com','roles: admin, advisor, developer, manager; teams: main',NULL,NULL);
INSERT INTO "audit" VALUES(3,'2026-12-31 16:21:51.504740','tests','person.added','author@example.com','roles: developer; teams: main',NULL,NULL);
INSERT INTO "audit" VALUES(4,'2026-12-31 16:21:46.504507','admin@example.com','secret.set','KEY','',1,NULL);
INSERT INTO "audit" VALUES(5,'2026-12-31 16:21:46.504507','admin@example.com','job.created','main/job','',1,'847fbe1c50614ffda1c6a4396216ec66');
INSERT INTO "audit" VALUES(6,'2026-12-31 16:21:46.504507','admin@example.com','job.edited','main/job','version 2: description',1,'847fbe1c50614ffda1c6a4396216ec66');
INSERT INTO "audit" VALUES(7,'2026-12-31 16:21:47.504507','admin@example.com','job.run','main/job','run 1, for 2026-12-31T16:21:47.504Z',1,'847fbe1c50614ffda1c6a4396216ec66');
INSERT INTO "audit" VALUES(8,'2026-12-31 16:21:47.504507','admin@example.com','job.edited','main/job','version 3: description',1,'847fbe1c50614ffda1c6a4396216ec66');
INSERT INTO "audit" VALUES(9,'2026-12-31 16:21:48.504507','admin@example.com','job.run','main/job','run 2, for 2026-12-31T16:21:48.504Z',1,'847fbe1c50614ffda1c6a4396216ec66');
INSERT INTO "audit" VALUES(10,'2026-12-31 16:21:48.504507','author@example.com','job.edited','main/job','version 4: timeout',1,'847fbe1c50614ffda1c6a4396216ec66');
INSERT INTO "audit" VALUES(11,'2026-12-31 16:21:48.504507','admin@example.com','calendar.created','days','holidays: DE; added 0 dates; removed 0 dates',NULL,NULL);
INSERT INTO "audit" VALUES(12,'2026-12-31 16:21:48.504507','admin@example.com','alert.added','webhook https://example.com…','failed, lost, missed, recovered',1,NULL);
INSERT INTO "audit" VALUES(13,'2026-12-31 16:21:48.504507','admin@example.com','global.set','KEY','team-private',1,NULL);
INSERT INTO "audit" VALUES(14,'2026-12-31 16:21:48.504507','admin@example.com','report.asked','Runs report, 1 Dec 2026 16:21 to 31 Dec 2026 16:21 UTC','',NULL,NULL);
INSERT INTO "audit" VALUES(15,'2026-12-31 16:21:52.032804','tests','person.added','holder@example.com','roles: advisor; teams: none',NULL,NULL);
INSERT INTO "audit" VALUES(16,'2026-12-31 16:21:48.504507','admin@example.com','desk.topic_saved','Billing','30 minutes; any advisor',NULL,NULL);
INSERT INTO "audit" VALUES(17,'2026-12-31 16:21:48.504507','admin@example.com','desk.time_off_added','holder@example.com','2027-01-02T16:21:48.504Z to 2027-01-03T16:21:48.504Z',NULL,NULL);
CREATE TABLE breakers (
	target TEXT NOT NULL, 
	failures INTEGER NOT NULL, 
	since DATETIME NOT NULL, 
	probe_at DATETIME, 
	CONSTRAINT pk_breakers PRIMARY KEY (target)
);
CREATE TABLE calendars (
	name TEXT NOT NULL, 
	team_id INTEGER, 
	for_desk BOOLEAN NOT NULL, 
	holidays TEXT, 
	dates JSON NOT NULL, 
	changed_at DATETIME NOT NULL, 
	followed BOOLEAN NOT NULL, 
	CONSTRAINT pk_calendars PRIMARY KEY (name), 
	CONSTRAINT fk_calendars_team_id FOREIGN KEY(team_id) REFERENCES teams (id)
);
INSERT INTO "calendars" VALUES('days',NULL,0,'DE','[]','2026-12-31 16:21:48.504507',0);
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
	note TEXT, 
	CONSTRAINT pk_dead_letters PRIMARY KEY (id), 
	CONSTRAINT fk_dead_letters_job_id FOREIGN KEY(job_id) REFERENCES jobs (id), 
	CONSTRAINT fk_dead_letters_run_id FOREIGN KEY(run_id) REFERENCES runs (id) ON DELETE CASCADE, 
	CONSTRAINT fk_dead_letters_team_id FOREIGN KEY(team_id) REFERENCES teams (id)
);
INSERT INTO "dead_letters" VALUES(1,2,NULL,NULL,1,'847fbe1c50614ffda1c6a4396216ec66','main/job','main/job: It went wrong.','2026-12-31 16:21:48.504507','open',NULL,NULL,NULL);
CREATE TABLE desk (
	id INTEGER NOT NULL, 
	settings JSON NOT NULL, 
	revision INTEGER NOT NULL, 
	estimated_revision INTEGER NOT NULL, 
	estimated_at DATETIME, 
	opens_at DATETIME, 
	timer_at DATETIME, 
	CONSTRAINT pk_desk PRIMARY KEY (id)
);
INSERT INTO "desk" VALUES(1,'{}',8,0,NULL,NULL,NULL);
CREATE TABLE grants (
	team_id INTEGER NOT NULL, 
	pool TEXT NOT NULL, 
	account TEXT, 
	CONSTRAINT pk_grants PRIMARY KEY (team_id, pool), 
	CONSTRAINT fk_grants_team_id FOREIGN KEY(team_id) REFERENCES teams (id)
);
INSERT INTO "grants" VALUES(1,'default',NULL);
CREATE TABLE group_rules (
	id INTEGER NOT NULL, 
	"group" TEXT NOT NULL, 
	role VARCHAR(32) NOT NULL, 
	team_id INTEGER, 
	CONSTRAINT pk_group_rules PRIMARY KEY (id), 
	CONSTRAINT fk_group_rules_team_id FOREIGN KEY(team_id) REFERENCES teams (id)
);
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
	closed_at DATETIME, 
	CONSTRAINT pk_incidents PRIMARY KEY (id), 
	CONSTRAINT fk_incidents_job_id FOREIGN KEY(job_id) REFERENCES jobs (id), 
	CONSTRAINT fk_incidents_team_id FOREIGN KEY(team_id) REFERENCES teams (id)
);
INSERT INTO "incidents" VALUES(1,'failed 847fbe1c-5061-4ffd-a1c6-a4396216ec66','failed',1,'847fbe1c50614ffda1c6a4396216ec66',NULL,'main/job failed','It went wrong.','/runs/2','run-2',1,'2026-12-31 16:21:48.504507','2026-12-31 16:21:48.504507',NULL);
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
INSERT INTO "job_periods" VALUES(1,'847fbe1c50614ffda1c6a4396216ec66','2026-12-31 16:21:46.504507','active',1,'2026-12-31 16:21:46.504507','Version 1 took effect.');
INSERT INTO "job_periods" VALUES(2,'847fbe1c50614ffda1c6a4396216ec66','2026-12-31 16:21:46.504507','active',2,'2026-12-31 16:21:46.504507','Version 2 took effect.');
INSERT INTO "job_periods" VALUES(3,'847fbe1c50614ffda1c6a4396216ec66','2026-12-31 16:21:47.504507','active',3,'2026-12-31 16:21:46.504507','Version 3 took effect.');
CREATE TABLE job_tags (
	job_id CHAR(32) NOT NULL, 
	tag TEXT NOT NULL, 
	CONSTRAINT pk_job_tags PRIMARY KEY (job_id, tag), 
	CONSTRAINT fk_job_tags_job_id FOREIGN KEY(job_id) REFERENCES jobs (id)
);
INSERT INTO "job_tags" VALUES('847fbe1c50614ffda1c6a4396216ec66','a');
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
INSERT INTO "job_versions" VALUES('847fbe1c50614ffda1c6a4396216ec66',1,'{"name": "job", "description": "", "tags": ["a"], "command": "echo team-private", "shell": null, "cwd": null, "stdin": null, "env": {}, "secrets": [], "success_codes": [0], "globals": [], "http": null, "file": null, "box": null, "placeholder": false, "pool": "default", "schedule": {"cron": "0 3 1 1 *", "timezone": "UTC"}, "overlap": "skip", "missed": "latest", "max_late": 3600, "timeout": 86400.0, "retries": 0, "retry_delay": 30.0, "retry_timeouts": true, "safe_to_repeat": false, "repair_job": null, "condition": null, "window": null, "in_box": null, "box_terminator": false, "job_terminator": false}',1,'2026-12-31 16:21:46.504507');
INSERT INTO "job_versions" VALUES('847fbe1c50614ffda1c6a4396216ec66',2,'{"name": "job", "description": "team-private succeeded", "tags": ["a"], "command": "echo team-private", "shell": null, "cwd": null, "stdin": null, "env": {}, "secrets": [], "success_codes": [0], "globals": [], "http": null, "file": null, "box": null, "placeholder": false, "pool": "default", "schedule": {"cron": "0 3 1 1 *", "timezone": "UTC"}, "overlap": "skip", "missed": "latest", "max_late": 3600, "timeout": 86400.0, "retries": 0, "retry_delay": 30.0, "retry_timeouts": true, "safe_to_repeat": false, "repair_job": null, "condition": null, "window": null, "in_box": null, "box_terminator": false, "job_terminator": false}',1,'2026-12-31 16:21:46.504507');
INSERT INTO "job_versions" VALUES('847fbe1c50614ffda1c6a4396216ec66',3,'{"name": "job", "description": "team-private failed", "tags": ["a"], "command": "echo team-private", "shell": null, "cwd": null, "stdin": null, "env": {}, "secrets": [], "success_codes": [0], "globals": [], "http": null, "file": null, "box": null, "placeholder": false, "pool": "default", "schedule": {"cron": "0 3 1 1 *", "timezone": "UTC"}, "overlap": "skip", "missed": "latest", "max_late": 3600, "timeout": 86400.0, "retries": 0, "retry_delay": 30.0, "retry_timeouts": true, "safe_to_repeat": false, "repair_job": null, "condition": null, "window": null, "in_box": null, "box_terminator": false, "job_terminator": false}',1,'2026-12-31 16:21:47.504507');
INSERT INTO "job_versions" VALUES('847fbe1c50614ffda1c6a4396216ec66',4,'{"name": "job", "description": "team-private failed", "tags": ["a"], "command": "echo team-private", "shell": null, "cwd": null, "stdin": null, "env": {}, "secrets": [], "success_codes": [0], "globals": [], "http": null, "file": null, "box": null, "placeholder": false, "pool": "default", "schedule": {"cron": "0 3 1 1 *", "timezone": "UTC"}, "overlap": "skip", "missed": "latest", "max_late": 3600, "timeout": null, "retries": 0, "retry_delay": 30.0, "retry_timeouts": true, "safe_to_repeat": false, "repair_job": null, "condition": null, "window": null, "in_box": null, "box_terminator": false, "job_terminator": false}',2,'2026-12-31 16:21:48.504507');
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
	unmapped TEXT, 
	CONSTRAINT pk_jobs PRIMARY KEY (id), 
	CONSTRAINT fk_jobs_owner_id FOREIGN KEY(owner_id) REFERENCES users (id), 
	CONSTRAINT fk_jobs_team_id FOREIGN KEY(team_id) REFERENCES teams (id)
);
INSERT INTO "jobs" VALUES('847fbe1c50614ffda1c6a4396216ec66',1,1,'job','job','active','2026-12-31 16:21:46.504507',4,3,NULL,NULL,NULL,'2026-12-31 16:21:46.504507','2027-01-01 03:00:00.000000',0,NULL,2,'2026-12-31 16:21:47.504507','default',NULL,0,NULL,NULL,NULL,NULL,0,NULL,NULL,NULL,NULL);
CREATE TABLE keeping (
	kind TEXT NOT NULL, 
	days INTEGER, 
	CONSTRAINT pk_keeping PRIMARY KEY (kind)
);
CREATE TABLE links (
	digest TEXT NOT NULL, 
	user_id INTEGER, 
	expires_at DATETIME NOT NULL, 
	CONSTRAINT pk_links PRIMARY KEY (digest), 
	CONSTRAINT fk_links_user_id FOREIGN KEY(user_id) REFERENCES users (id)
);
CREATE TABLE memberships (
	user_id INTEGER NOT NULL, 
	team_id INTEGER NOT NULL, 
	CONSTRAINT pk_memberships PRIMARY KEY (user_id, team_id), 
	CONSTRAINT fk_memberships_team_id FOREIGN KEY(team_id) REFERENCES teams (id), 
	CONSTRAINT fk_memberships_user_id FOREIGN KEY(user_id) REFERENCES users (id)
);
INSERT INTO "memberships" VALUES(1,1);
INSERT INTO "memberships" VALUES(2,1);
CREATE TABLE one_offs (
	id INTEGER NOT NULL, 
	advisor_id INTEGER NOT NULL, 
	working BOOLEAN NOT NULL, 
	starts_at DATETIME NOT NULL, 
	ends_at DATETIME NOT NULL, 
	CONSTRAINT pk_one_offs PRIMARY KEY (id), 
	CONSTRAINT fk_one_offs_advisor_id FOREIGN KEY(advisor_id) REFERENCES users (id)
);
INSERT INTO "one_offs" VALUES(1,3,0,'2027-01-02 16:21:48.504507','2027-01-03 16:21:48.504507');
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
);
CREATE TABLE output (
	attempt_id INTEGER NOT NULL, 
	start INTEGER NOT NULL, 
	data BLOB NOT NULL, 
	CONSTRAINT pk_output PRIMARY KEY (attempt_id, start), 
	CONSTRAINT fk_output_attempt_id FOREIGN KEY(attempt_id) REFERENCES attempts (id) ON DELETE CASCADE
);
INSERT INTO "output" VALUES(1,0,X'1B5B33316D7465616D2D707269766174651B5B306D0A');
INSERT INTO "output" VALUES(2,0,X'1B5B33316D7465616D2D707269766174651B5B306D0A');
CREATE TABLE pools (
	name TEXT NOT NULL, 
	max_running INTEGER NOT NULL, 
	CONSTRAINT pk_pools PRIMARY KEY (name)
);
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
	seen_at DATETIME NOT NULL, 
	CONSTRAINT pk_processes PRIMARY KEY (id)
);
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
	rating INTEGER, 
	CONSTRAINT fk_queries_topic_id FOREIGN KEY(topic_id) REFERENCES topics (id), 
	CONSTRAINT uq_queries_key UNIQUE ("key")
);
INSERT INTO "queries" VALUES(1,'7HUNjigjHpyiwyiMwBKIOcXs8Ia9DLj1','Customer','customer@example.com','Help','Please',1,'2026-12-31 16:21:48.504507',0,0,'in_progress','2026-12-31 16:21:48.504507',NULL,NULL,NULL,NULL,0,NULL,NULL,NULL,NULL,'2026-12-31 16:21:48.504507',NULL);
INSERT INTO "queries" VALUES(2,'lfFttMC-4vtlcJdstyuKoD5Wr-QT8MR9','Customer','customer@example.com','Help','Please',NULL,'2026-12-31 16:21:48.504507',0,0,'waiting','2026-12-31 16:21:48.504507',NULL,NULL,NULL,NULL,0,NULL,NULL,NULL,NULL,NULL,NULL);
CREATE TABLE query_messages (
	id INTEGER NOT NULL, 
	query_number INTEGER NOT NULL, 
	voice VARCHAR(32) NOT NULL, 
	author TEXT, 
	text TEXT NOT NULL, 
	at DATETIME NOT NULL, 
	file_name TEXT, 
	file BLOB, 
	CONSTRAINT pk_query_messages PRIMARY KEY (id), 
	CONSTRAINT fk_query_messages_query_number FOREIGN KEY(query_number) REFERENCES queries (number)
);
INSERT INTO "query_messages" VALUES(1,1,'customer',NULL,'More','2026-12-31 16:21:48.504507','a.txt',X'66696C65');
INSERT INTO "query_messages" VALUES(2,1,'staff_event',NULL,'Offered to holder.','2026-12-31 16:21:48.504507',NULL,NULL);
INSERT INTO "query_messages" VALUES(3,1,'staff_event',NULL,'holder started on it.','2026-12-31 16:21:48.504507',NULL,NULL);
CREATE TABLE replies (
	"key" TEXT NOT NULL, 
	request TEXT NOT NULL, 
	status INTEGER NOT NULL, 
	headers JSON NOT NULL, 
	body BLOB NOT NULL, 
	created_at DATETIME NOT NULL, 
	CONSTRAINT pk_replies PRIMARY KEY ("key")
);
CREATE TABLE report_parts (
	report_id INTEGER NOT NULL, 
	number INTEGER NOT NULL, 
	data BLOB NOT NULL, 
	CONSTRAINT pk_report_parts PRIMARY KEY (report_id, number), 
	CONSTRAINT fk_report_parts_report_id FOREIGN KEY(report_id) REFERENCES reports (id) ON DELETE CASCADE
);
INSERT INTO "report_parts" VALUES(1,0,X'EFBBBF69642C7465616D2C6A6F622C76657273696F6E2C747269676765722C73746174652C736C6F74732C6475655F61742C737461727465645F61742C66696E69736865645F61742C617474656D7074732C657869745F636F64652C706F6F6C2C726561736F6E0D0A312C6D61696E2C6A6F622C322C61645F686F632C7375636365656465642C312C323032362D31322D33315431363A32313A34372E3530345A2C323032362D31322D33315431363A32313A34372E3530345A2C323032362D31322D33315431363A32313A34372E3530345A2C312C302C64656661756C742C0D0A');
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
INSERT INTO "reports" VALUES(1,'runs','csv','2026-12-01 16:21:48.504507','2026-12-31 16:21:48.504507','[1]',0);
CREATE TABLE run_events (
	id INTEGER NOT NULL, 
	run_id INTEGER NOT NULL, 
	at DATETIME NOT NULL, 
	state VARCHAR(32) NOT NULL, 
	note TEXT, 
	CONSTRAINT pk_run_events PRIMARY KEY (id), 
	CONSTRAINT fk_run_events_run_id FOREIGN KEY(run_id) REFERENCES runs (id) ON DELETE CASCADE
);
INSERT INTO "run_events" VALUES(1,1,'2026-12-31 16:21:47.504507','running','Attempt 1 started on worker.');
INSERT INTO "run_events" VALUES(2,1,'2026-12-31 16:21:47.504507','succeeded',NULL);
INSERT INTO "run_events" VALUES(3,2,'2026-12-31 16:21:48.504507','running','Attempt 1 started on worker.');
INSERT INTO "run_events" VALUES(4,2,'2026-12-31 16:21:48.504507','failed','It went wrong.');
CREATE TABLE run_notices (
	id INTEGER NOT NULL, 
	run_id INTEGER NOT NULL, 
	CONSTRAINT pk_run_notices PRIMARY KEY (id)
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
	releases BOOLEAN NOT NULL, 
	CONSTRAINT fk_runs_job_id FOREIGN KEY(job_id) REFERENCES jobs (id), 
	CONSTRAINT uq_runs_job_id_slot UNIQUE (job_id, slot)
);
INSERT INTO "runs" VALUES(1,'847fbe1c50614ffda1c6a4396216ec66',1,'default',2,'ad_hoc','succeeded',NULL,'2026-12-31 16:21:47.504507',NULL,1,NULL,NULL,NULL,'2026-12-31 16:21:47.504507','2026-12-31 16:21:47.504507',0,1,NULL,'admin@example.com','{}',NULL,NULL,NULL,NULL,0,0,0);
INSERT INTO "runs" VALUES(2,'847fbe1c50614ffda1c6a4396216ec66',1,'default',3,'ad_hoc','failed','It went wrong.','2026-12-31 16:21:48.504507',NULL,1,NULL,NULL,NULL,'2026-12-31 16:21:48.504507','2026-12-31 16:21:48.504507',1,1,NULL,'admin@example.com','{}',NULL,NULL,NULL,NULL,0,0,0);
CREATE TABLE secrets (
	team_id INTEGER NOT NULL, 
	name TEXT NOT NULL, 
	sealed BLOB NOT NULL, 
	set_by TEXT NOT NULL, 
	set_at DATETIME NOT NULL, 
	CONSTRAINT pk_secrets PRIMARY KEY (team_id, name), 
	CONSTRAINT fk_secrets_team_id FOREIGN KEY(team_id) REFERENCES teams (id)
);
INSERT INTO "secrets" VALUES(1,'KEY',X'67414141414142724E6F45664F37647667563674744F45777045745A77694D63367261386E5A382D483343494162624734487A3237586367306275486749513377456A3455624B4246755541516274565F6159416C3838734C5543627752485664773D3D','admin@example.com','2026-12-31 16:21:46.504507');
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
	correlation TEXT, 
	CONSTRAINT pk_signals PRIMARY KEY (id)
);
INSERT INTO "signals" VALUES(1,'value',NULL,NULL,1,'KEY','team-private',NULL,1,NULL);
CREATE TABLE standing_reports (
	id INTEGER NOT NULL, 
	owner_id INTEGER NOT NULL, 
	asked JSON NOT NULL, 
	covered_to DATETIME NOT NULL, 
	next_at DATETIME, 
	CONSTRAINT pk_standing_reports PRIMARY KEY (id), 
	CONSTRAINT fk_standing_reports_owner_id FOREIGN KEY(owner_id) REFERENCES users (id)
);
CREATE TABLE task_args (
	task_id INTEGER NOT NULL, 
	args JSON NOT NULL, 
	CONSTRAINT pk_task_args PRIMARY KEY (task_id), 
	CONSTRAINT fk_task_args_task_id FOREIGN KEY(task_id) REFERENCES tasks (id) ON DELETE CASCADE
);
INSERT INTO "task_args" VALUES(1,'{}');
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
	broken BOOLEAN NOT NULL, 
	CONSTRAINT fk_tasks_owner_id FOREIGN KEY(owner_id) REFERENCES users (id)
);
INSERT INTO "tasks" VALUES(1,'report',1,'Runs report, 1 Dec 2026 16:21 to 31 Dec 2026 16:21 UTC','2026-12-31 16:21:48.504507','done',1,1,'[]','It has 1 row, and is kept for 30 days.','/reports/1/download',0,1,NULL,0);
CREATE TABLE teams (
	id INTEGER NOT NULL, 
	name TEXT NOT NULL, 
	second_approval BOOLEAN NOT NULL, 
	max_running INTEGER, 
	CONSTRAINT pk_teams PRIMARY KEY (id), 
	CONSTRAINT uq_teams_name UNIQUE (name)
);
INSERT INTO "teams" VALUES(1,'main',0,NULL);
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
	created_at DATETIME NOT NULL, 
	CONSTRAINT pk_tokens PRIMARY KEY (id), 
	CONSTRAINT fk_tokens_user_id FOREIGN KEY(user_id) REFERENCES users (id), 
	CONSTRAINT uq_tokens_digest UNIQUE (digest)
);
CREATE TABLE topic_advisors (
	topic_id INTEGER NOT NULL, 
	user_id INTEGER NOT NULL, 
	CONSTRAINT pk_topic_advisors PRIMARY KEY (topic_id, user_id), 
	CONSTRAINT fk_topic_advisors_topic_id FOREIGN KEY(topic_id) REFERENCES topics (id), 
	CONSTRAINT fk_topic_advisors_user_id FOREIGN KEY(user_id) REFERENCES users (id)
);
CREATE TABLE topics (
	id INTEGER NOT NULL, 
	name TEXT NOT NULL, 
	minutes INTEGER NOT NULL, 
	retired BOOLEAN NOT NULL, 
	CONSTRAINT pk_topics PRIMARY KEY (id), 
	CONSTRAINT uq_topics_name UNIQUE (name)
);
INSERT INTO "topics" VALUES(1,'Billing',30,0);
CREATE TABLE user_roles (
	user_id INTEGER NOT NULL, 
	role VARCHAR(32) NOT NULL, 
	CONSTRAINT pk_user_roles PRIMARY KEY (user_id, role), 
	CONSTRAINT fk_user_roles_user_id FOREIGN KEY(user_id) REFERENCES users (id)
);
INSERT INTO "user_roles" VALUES(1,'developer');
INSERT INTO "user_roles" VALUES(1,'advisor');
INSERT INTO "user_roles" VALUES(1,'admin');
INSERT INTO "user_roles" VALUES(1,'manager');
INSERT INTO "user_roles" VALUES(2,'developer');
INSERT INTO "user_roles" VALUES(3,'advisor');
CREATE TABLE users (
	id INTEGER NOT NULL, 
	email TEXT NOT NULL, 
	name TEXT NOT NULL, 
	password_hash TEXT, 
	session_key TEXT NOT NULL, 
	sso_subject TEXT, 
	vouched_at DATETIME, 
	active BOOLEAN NOT NULL, 
	created_at DATETIME NOT NULL, 
	CONSTRAINT pk_users PRIMARY KEY (id), 
	CONSTRAINT uq_users_email UNIQUE (email), 
	CONSTRAINT uq_users_sso_subject UNIQUE (sso_subject)
);
INSERT INTO "users" VALUES(1,'admin@example.com','admin',NULL,'O_Bg8H4ZtA-SyAWABmMIsQ',NULL,NULL,1,'2026-12-31 16:21:51.285409');
INSERT INTO "users" VALUES(2,'author@example.com','author',NULL,'DAeuyApNBWmkLzhPclvq_g',NULL,NULL,1,'2026-12-31 16:21:51.504740');
INSERT INTO "users" VALUES(3,'holder@example.com','holder',NULL,'SoeF6kdx09dqt5HAd9I7Mw',NULL,NULL,1,'2026-12-31 16:21:52.032804');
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
INSERT INTO "variables" VALUES(1,'KEY','team-private',1,'admin@example.com','2026-12-31 16:21:48.504507');
CREATE INDEX ix_outbox_about ON outbox (about);
CREATE INDEX ix_outbox_due ON outbox (next_try_at) WHERE next_try_at IS NOT NULL;
CREATE INDEX ix_outbox_mailbox ON outbox (mailbox, created_at) WHERE mailbox IS NOT NULL;
CREATE INDEX ix_outbox_state_noticed ON outbox (state, noticed);
CREATE INDEX ix_replies_created_at ON replies (created_at);
CREATE INDEX ix_timings_at ON timings (at);
CREATE INDEX ix_timings_trail ON timings (correlation) WHERE correlation IS NOT NULL;
CREATE INDEX ix_audit_job_id_id ON audit (job_id, id);
CREATE INDEX ix_audit_team_id_id ON audit (team_id, id);
CREATE INDEX ix_jobs_batch ON jobs (batch);
CREATE INDEX ix_jobs_box ON jobs (box_id) WHERE box_id IS NOT NULL;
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
CREATE INDEX ix_needs_upstream ON job_needs (upstream_id) WHERE upstream_id IS NOT NULL;
CREATE INDEX ix_job_periods_job_id_since ON job_periods (job_id, since);
CREATE INDEX ix_job_tags_tag ON job_tags (tag);
CREATE INDEX ix_query_messages_query_number ON query_messages (query_number);
CREATE INDEX ix_runs_begun ON runs (job_id) WHERE started_at IS NOT NULL AND finished_at IS NULL;
CREATE INDEX ix_runs_box ON runs (box_run_id) WHERE box_run_id IS NOT NULL;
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
DELETE FROM "sqlite_sequence";
INSERT INTO "sqlite_sequence" VALUES('runs',2);
INSERT INTO "sqlite_sequence" VALUES('tasks',1);
INSERT INTO "sqlite_sequence" VALUES('queries',2);
COMMIT;