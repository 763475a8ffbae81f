BEGIN TRANSACTION;
CREATE TABLE application_versions (
    version_id TEXT NOT NULL PRIMARY KEY,
    version_name TEXT NOT NULL UNIQUE,
    version_timestamp INTEGER NOT NULL DEFAULT (strftime('%s','now') * 1000),
    created_at INTEGER NOT NULL DEFAULT (strftime('%s','now') * 1000)
, "application_name" TEXT DEFAULT NULL);
INSERT INTO "application_versions" VALUES('8eef0d01-0b08-46e4-ab28-1d09e6db0329','1',1798315280000,1798315280000,'loopdev');
CREATE TABLE dbos_migrations (version INTEGER NOT NULL PRIMARY KEY);
INSERT INTO "dbos_migrations" VALUES(142);
CREATE TABLE "durable_object_state" (
    "application_name" TEXT NOT NULL,
    "object_name" TEXT NOT NULL,
    "object_id" TEXT NOT NULL,
    "key" TEXT NOT NULL,
    "value" TEXT NOT NULL,
    "serialization" TEXT,
    "updated_at" INTEGER NOT NULL DEFAULT (strftime('%s','now') * 1000),
    PRIMARY KEY ("application_name", "object_name", "object_id", "key")
);
CREATE TABLE "external_objects" (
    "object_key" TEXT NOT NULL,
    "store_id" TEXT NOT NULL,
    "workflow_uuid" TEXT NOT NULL,
    "created_at" INTEGER NOT NULL,
    PRIMARY KEY ("store_id", "object_key")
);
CREATE TABLE loopdev_jobs (
	id INTEGER NOT NULL, 
	order_id INTEGER NOT NULL, 
	task TEXT NOT NULL, 
	source TEXT, 
	scope JSON NOT NULL, 
	"after" INTEGER, 
	state TEXT NOT NULL, 
	reason TEXT NOT NULL, 
	cleared BOOLEAN NOT NULL, 
	budget BIGINT NOT NULL, 
	held BIGINT NOT NULL, 
	spent BIGINT NOT NULL, 
	run TEXT, 
	score DOUBLE, 
	branch TEXT, 
	"commit" TEXT, 
	pushed TEXT, 
	pull_request TEXT, 
	lines INTEGER NOT NULL, 
	retried INTEGER NOT NULL, 
	note TEXT NOT NULL, 
	crashes INTEGER NOT NULL, 
	workflow TEXT, 
	lane TEXT, 
	expires DOUBLE, 
	worker TEXT, 
	lease INTEGER NOT NULL, 
	place TEXT, 
	ticket BIGINT, 
	PRIMARY KEY (id), 
	FOREIGN KEY(order_id) REFERENCES loopdev_orders (id), 
	UNIQUE (run)
);
INSERT INTO "loopdev_jobs" VALUES(1,1,'Write f1, which returns its number',NULL,'[]',NULL,'ready','',0,500000000,0,2036000,'20261226-200120-fc89',100.0,'feat/write-f1-which-returns-its-number-job1','7f28d8bada6f26b63ecad22bcf61fdae1660324e',NULL,NULL,21,0,'',0,NULL,NULL,NULL,NULL,2,NULL,NULL);
INSERT INTO "loopdev_jobs" VALUES(2,2,'Write f2, which returns its number',NULL,'[]',NULL,'ready','',0,500000000,0,2146000,'20261226-200127-3f6f',100.0,'feat/write-f2-which-returns-its-number-job2','659d0e985bc07ce7552010d51d572b4364fbd2ef',NULL,NULL,21,0,'',0,NULL,NULL,NULL,NULL,2,NULL,NULL);
INSERT INTO "loopdev_jobs" VALUES(3,3,'Write f3, which returns its number',NULL,'["src/"]',1,'queued','',0,500000000,0,0,NULL,NULL,NULL,NULL,NULL,NULL,0,0,'',0,NULL,NULL,NULL,NULL,0,NULL,NULL);
CREATE TABLE loopdev_lines (
	job INTEGER NOT NULL, 
	number INTEGER NOT NULL, 
	line BLOB NOT NULL, 
	PRIMARY KEY (job, number), 
	FOREIGN KEY(job) REFERENCES loopdev_jobs (id)
);
INSERT INTO "loopdev_lines" VALUES(1,1,CAST('{"event":"started","format":3,"run":"20261226-200120-fc89","at":"2026-12-26T20:01:23+00:00","job":"feature","task":"Write f1, which returns its number","budget_usd":"0.5","options":{"format":1,"budget":"0.5","score":90.0,"max_iters":10,"patience":2,"effort":"minimal","dry_cost":"0.01","project":"","carry":[],"protected":[],"scope":[],"max_turns":30,"stall_timeout":120,"request_timeout":900,"test_timeout":null,"test_command":null,"checks":[],"lenses":[],"memory_mb":8192,"pull_request":true,"push":false,"questions":false,"board":null,"board_columns":["In Progress","Review"],"models":{},"weights":{},"floors":{},"ollama_window":16384,"hourly_usd":"0.05","memory":true,"vault":null,"python":null,"env_file":null,"sandbox":true,"claude_auth":"auto","lease":30,"ollama_requests":1,"prices":{},"base":"760d882f76fbad1f4346197b4c912a011abdf544","tests":["tests/test_f1.py"],"files":["src/shop/f1.py"],"model_flags":["code=claude/sonnet"],"checkout":"","target":"main","uncommitted":false,"notes":[],"branch":"feat/write-f1-which-returns-its-number-job1","follows":false,"remote":null,"issue":null,"documents":[],"plan":null,"plan_only":false,"approvals":false,"job":1,"tests_from":"6eaf825ec10e1e906ee92cfab0850b0bf6258bb1","onto":null}}' AS BLOB));
INSERT INTO "loopdev_lines" VALUES(1,2,CAST('{"event":"stepped","key":"routing","value":{"code":{"ladder":[{"backend":"claude","name":"claude-sonnet-5-6"}],"cheaper":[],"why":"as you asked"}}}' AS BLOB));
INSERT INTO "loopdev_lines" VALUES(1,3,CAST('{"event":"stepped","key":"top","value":{"name":"claude/claude-fable-5-2","input":"8","output":"40"}}' AS BLOB));
INSERT INTO "loopdev_lines" VALUES(1,4,CAST('{"event":"stepped","key":"given","value":{"tree":"a246e97da073145045a1739c65daef04d8aec730","files":["tests/test_f1.py"],"ids":["tests/test_f1.py::test_f1"],"excused":[]}}' AS BLOB));
INSERT INTO "loopdev_lines" VALUES(1,5,CAST('{"event":"stepped","key":"commit/760d882f76fbad1f4346197b4c912a011abdf544/a246e97da073145045a1739c65daef04d8aec730","value":"dcf890e5e2d6cc04d3c9688562b787fa9020962c"}' AS BLOB));
INSERT INTO "loopdev_lines" VALUES(1,6,CAST('{"event":"stepped","key":"design","value":{"title":"Write f1, which returns its number","approach":"","criteria":[{"id":"C1","kind":"new","text":"Write f1, which returns its number"}]}}' AS BLOB));
INSERT INTO "loopdev_lines" VALUES(1,7,CAST('{"event":"stepped","key":"plan","value":{"units":[{"file":"src/shop/f1.py","definition":"","signature":"","behaviour":"Write f1, which returns its number","after":"","uses":[],"remove":[],"given":true}],"test_file":"tests/test_f1.py","test_changes":[],"dependencies":[]}}' AS BLOB));
INSERT INTO "loopdev_lines" VALUES(1,8,CAST('{"event":"stepped","key":"branch","value":"feat/write-f1-which-returns-its-number-job1"}' AS BLOB));
INSERT INTO "loopdev_lines" VALUES(1,9,CAST('{"event":"stepped","key":"began/1","value":true}' AS BLOB));
INSERT INTO "loopdev_lines" VALUES(1,10,CAST('{"event":"stepped","key":"room/claude/claude-sonnet-5-6","value":60000}' AS BLOB));
INSERT INTO "loopdev_lines" VALUES(1,11,CAST('{"event":"stepped","key":"recall/code/1/src/shop/f1.py","value":""}' AS BLOB));
INSERT INTO "loopdev_lines" VALUES(1,12,CAST('{"event":"reserved","key":"code/1/1/code0/0#0.0","role":"code","model":"claude/claude-sonnet-5-6","usd":"0.08778","max_tokens":8000,"prompt_hash":"f4f195cc14377cfc","prompt":"You are a careful Python programmer. You answer with code only, in the style of the code around it.\n\n### Tests that must pass: tests/test_f1.py\n```\nfrom shop.f1 import f1\n\n\ndef test_f1():\n    assert f1() == 1\n```\n\n## Your task\nCreate src/shop/f1.py.\nWrite f1, which returns its number\n\nReply with the whole file in one fenced code block.\n\nOnly if it matters, end with one more line of JSON, with just the keys that you need:\n{\"self_review\": {\"lacked\": \"what you had to do without\", \"worries\": \"what may be wrong\", \"question\": \"a choice that only the user can make\", \"assumption\": \"what you chose\"}}\n\nIf you cannot answer well without code that is not shown, reply instead with only this JSON, and you will be asked again with the results (2 look-up(s) left; each costs the user money):\n{\"need\": {\"definitions\": [\"path::Class.method\"], \"files\": [\"path\", \"path:100-160\"], \"searches\": [\"text\"]}}"}' AS BLOB));
INSERT INTO "loopdev_lines" VALUES(1,13,CAST('{"event":"settled","key":"code/1/1/code0/0#0.0","usd":"0.002036","ending":"complete","usage":{"input":953,"output":13,"cache_read":0,"cache_write":0,"cache_write_1h":0},"seconds":1.86,"text":"```python\ndef f1():\n    return 1\n```","not_before":null}' AS BLOB));
INSERT INTO "loopdev_lines" VALUES(1,14,CAST('{"event":"stepped","key":"quick/37a744136ccd1bb9bd76eaec0fabfd079e9ff29a/f38b0db3314d","value":{"tests":{"passed":1,"failed":0,"errored":0,"failures":[],"red_on_base":[],"flaky":[]},"findings":[],"findings_listed":true,"leaked":false,"critical_cves":0,"checks":[{"name":"tests","state":"passed","detail":""},{"name":"lint","state":"passed","detail":""},{"name":"security","state":"passed","detail":"bandit, ruff and loopdev''s rules"},{"name":"secrets","state":"passed","detail":"detect-secrets"},{"name":"imports","state":"passed","detail":""},{"name":"integrity","state":"passed","detail":""}],"stage":"tools","cost_usd":null,"ratings":[]}}' AS BLOB));
INSERT INTO "loopdev_lines" VALUES(1,15,CAST('{"event":"stepped","key":"checks/37a744136ccd1bb9bd76eaec0fabfd079e9ff29a/f38b0db3314d","value":{"tests":{"passed":4,"failed":0,"errored":0,"failures":[],"red_on_base":[],"flaky":[]},"findings":[],"findings_listed":true,"leaked":false,"critical_cves":0,"checks":[{"name":"tests","state":"passed","detail":"4 passed"},{"name":"lint","state":"passed","detail":""},{"name":"security","state":"passed","detail":"bandit, ruff and loopdev''s rules"},{"name":"secrets","state":"passed","detail":"detect-secrets"},{"name":"imports","state":"passed","detail":""},{"name":"integrity","state":"passed","detail":""},{"name":"types","state":"not_applicable","detail":"the project configures no type checker"},{"name":"format","state":"not_applicable","detail":"the project configures no formatter"},{"name":"dependencies","state":"not_applicable","detail":"no Python dependency was added or altered"}],"stage":"tools","cost_usd":null,"ratings":[]}}' AS BLOB));
INSERT INTO "loopdev_lines" VALUES(1,16,CAST('{"event":"stepped","key":"code/1/late1","value":false}' AS BLOB));
INSERT INTO "loopdev_lines" VALUES(1,17,CAST('{"event":"stepped","key":"solved/code/1","value":true}' AS BLOB));
INSERT INTO "loopdev_lines" VALUES(1,18,CAST('{"event":"stepped","key":"commit/dcf890e5e2d6cc04d3c9688562b787fa9020962c/37a744136ccd1bb9bd76eaec0fabfd079e9ff29a","value":"eeaeca82fcd783f950ee55db7334261a1347e741"}' AS BLOB));
INSERT INTO "loopdev_lines" VALUES(1,19,CAST('{"event":"iterated","number":1,"attempt":"eeaeca82fcd783f950ee55db7334261a1347e741","tree":"37a744136ccd1bb9bd76eaec0fabfd079e9ff29a","report":{"tests":{"passed":4,"failed":0,"errored":0,"failures":[],"red_on_base":[],"flaky":[]},"findings":[],"findings_listed":true,"leaked":false,"critical_cves":0,"checks":[{"name":"tests","state":"passed","detail":"4 passed"},{"name":"lint","state":"passed","detail":""},{"name":"security","state":"passed","detail":"bandit, ruff and loopdev''s rules"},{"name":"secrets","state":"passed","detail":"detect-secrets"},{"name":"imports","state":"passed","detail":""},{"name":"integrity","state":"passed","detail":""},{"name":"types","state":"not_applicable","detail":"the project configures no type checker"},{"name":"format","state":"not_applicable","detail":"the project configures no formatter"},{"name":"dependencies","state":"not_applicable","detail":"no Python dependency was added or altered"}],"stage":"tools","cost_usd":null,"ratings":[]},"score":{"per_axis":{"correctness":100.0,"security":100.0,"tests":100.0,"tech-debt":100.0,"style":100.0,"ai-first":100.0},"aggregate":100.0,"counts":{"CRITICAL":0,"HIGH":0,"MEDIUM":0,"LOW":0},"tests_green":true,"security_floor_ok":true,"min_score":90.0,"gate_pass":true,"reasons":[],"verified":true,"band":null},"standing":"better","scorecard":[{"criterion":{"id":"C1","kind":"new","text":"Write f1, which returns its number"},"state":"met","basis":"1 test(s)"}],"test_changes":[],"steps":[]}' AS BLOB));
INSERT INTO "loopdev_lines" VALUES(1,20,CAST('{"event":"stepped","key":"finish","value":"7f28d8bada6f26b63ecad22bcf61fdae1660324e"}' AS BLOB));
INSERT INTO "loopdev_lines" VALUES(1,21,CAST('{"event":"ended","outcome":"ready","reason":"the gate passed","best":1,"spent_usd":"0.002036","branch":"feat/write-f1-which-returns-its-number-job1","commit":"7f28d8bada6f26b63ecad22bcf61fdae1660324e","diff":{"files":2,"added":7,"removed":0},"output":null,"pull_request":null,"pushed":null,"unpublished":"","resets_at":null,"notes":["No model reviewed this change (--effort minimal).","The project has no environment, so its tests run in loopdev''s own.","No pull request was opened: the repository has no remote."],"next_command":"loopdev merge 20261226-200120-fc89"}' AS BLOB));
INSERT INTO "loopdev_lines" VALUES(2,1,CAST('{"event":"started","format":3,"run":"20261226-200127-3f6f","at":"2026-12-26T20:01:30+00:00","job":"feature","task":"Write f2, which returns its number","budget_usd":"0.5","options":{"format":1,"budget":"0.5","score":90.0,"max_iters":10,"patience":2,"effort":"minimal","dry_cost":"0.01","project":"","carry":[],"protected":[],"scope":[],"max_turns":30,"stall_timeout":120,"request_timeout":900,"test_timeout":null,"test_command":null,"checks":[],"lenses":[],"memory_mb":8192,"pull_request":true,"push":false,"questions":false,"board":null,"board_columns":["In Progress","Review"],"models":{},"weights":{},"floors":{},"ollama_window":16384,"hourly_usd":"0.05","memory":true,"vault":null,"python":null,"env_file":null,"sandbox":true,"claude_auth":"auto","lease":30,"ollama_requests":1,"prices":{},"base":"760d882f76fbad1f4346197b4c912a011abdf544","tests":["tests/test_f2.py"],"files":["src/shop/f2.py"],"model_flags":["code=claude/sonnet"],"checkout":"","target":"main","uncommitted":false,"notes":["The run starts from HEAD, without your 1 uncommitted change(s): tests/test_f1.py. --include-dirty starts from them."],"branch":"feat/write-f2-which-returns-its-number-job2","follows":false,"remote":null,"issue":null,"documents":[],"plan":null,"plan_only":false,"approvals":false,"job":2,"tests_from":"f712e7ac9fdaa8c0dc290a92f1d091a5cea2c1c6","onto":null}}' AS BLOB));
INSERT INTO "loopdev_lines" VALUES(2,2,CAST('{"event":"stepped","key":"routing","value":{"code":{"ladder":[{"backend":"claude","name":"claude-sonnet-5-6"}],"cheaper":[],"why":"as you asked. sonnet-5-6: solved 100% of 1, in $0.0020 and 2 s each"}}}' AS BLOB));
INSERT INTO "loopdev_lines" VALUES(2,3,CAST('{"event":"stepped","key":"top","value":{"name":"claude/claude-fable-5-2","input":"8","output":"40"}}' AS BLOB));
INSERT INTO "loopdev_lines" VALUES(2,4,CAST('{"event":"stepped","key":"given","value":{"tree":"87ead4831ea6f277bb182cd93b03b8f28cd2ecfd","files":["tests/test_f2.py"],"ids":["tests/test_f2.py::test_f2"],"excused":[]}}' AS BLOB));
INSERT INTO "loopdev_lines" VALUES(2,5,CAST('{"event":"stepped","key":"commit/760d882f76fbad1f4346197b4c912a011abdf544/87ead4831ea6f277bb182cd93b03b8f28cd2ecfd","value":"a79972f7b2d8359087563df2666a55ea96740e4e"}' AS BLOB));
INSERT INTO "loopdev_lines" VALUES(2,6,CAST('{"event":"stepped","key":"design","value":{"title":"Write f2, which returns its number","approach":"","criteria":[{"id":"C1","kind":"new","text":"Write f2, which returns its number"}]}}' AS BLOB));
INSERT INTO "loopdev_lines" VALUES(2,7,CAST('{"event":"stepped","key":"plan","value":{"units":[{"file":"src/shop/f2.py","definition":"","signature":"","behaviour":"Write f2, which returns its number","after":"","uses":[],"remove":[],"given":true}],"test_file":"tests/test_f2.py","test_changes":[],"dependencies":[]}}' AS BLOB));
INSERT INTO "loopdev_lines" VALUES(2,8,CAST('{"event":"stepped","key":"branch","value":"feat/write-f2-which-returns-its-number-job2"}' AS BLOB));
INSERT INTO "loopdev_lines" VALUES(2,9,CAST('{"event":"stepped","key":"began/1","value":true}' AS BLOB));
INSERT INTO "loopdev_lines" VALUES(2,10,CAST('{"event":"stepped","key":"room/claude/claude-sonnet-5-6","value":60000}' AS BLOB));
INSERT INTO "loopdev_lines" VALUES(2,11,CAST('{"event":"stepped","key":"recall/code/1/src/shop/f2.py","value":"### Notes from earlier work. They are hints, and the task comes first\n```\n- Write f1, which returns its number (ready): Write f1, which returns its number\n```"}' AS BLOB));
INSERT INTO "loopdev_lines" VALUES(2,12,CAST('{"event":"reserved","key":"code/1/1/code0/0#0.0","role":"code","model":"claude/claude-sonnet-5-6","usd":"0.0881","max_tokens":8000,"prompt_hash":"26b8bf164f243e47","prompt":"You are a careful Python programmer. You answer with code only, in the style of the code around it.\n\n### Tests that must pass: tests/test_f2.py\n```\nfrom shop.f2 import f2\n\n\ndef test_f2():\n    assert f2() == 2\n```\n\n### Notes from earlier work. They are hints, and the task comes first\n```\n- Write f1, which returns its number (ready): Write f1, which returns its number\n```\n\n## Your task\nCreate src/shop/f2.py.\nWrite f2, which returns its number\n\nReply with the whole file in one fenced code block.\n\nOnly if it matters, end with one more line of JSON, with just the keys that you need:\n{\"self_review\": {\"lacked\": \"what you had to do without\", \"worries\": \"what may be wrong\", \"question\": \"a choice that only the user can make\", \"assumption\": \"what you chose\"}}\n\nIf you cannot answer well without code that is not shown, reply instead with only this JSON, and you will be asked again with the results (2 look-up(s) left; each costs the user money):\n{\"need\": {\"definitions\": [\"path::Class.method\"], \"files\": [\"path\", \"path:100-160\"], \"searches\": [\"text\"]}}"}' AS BLOB));
INSERT INTO "loopdev_lines" VALUES(2,13,CAST('{"event":"settled","key":"code/1/1/code0/0#0.0","usd":"0.002146","ending":"complete","usage":{"input":1008,"output":13,"cache_read":0,"cache_write":0,"cache_write_1h":0},"seconds":1.728,"text":"```python\ndef f2():\n    return 2\n```","not_before":null}' AS BLOB));
INSERT INTO "loopdev_lines" VALUES(2,14,CAST('{"event":"stepped","key":"quick/de68e4cbe416433f864da81ba6c0b159b291472c/6effbf5ed131","value":{"tests":{"passed":1,"failed":0,"errored":0,"failures":[],"red_on_base":[],"flaky":[]},"findings":[],"findings_listed":true,"leaked":false,"critical_cves":0,"checks":[{"name":"tests","state":"passed","detail":""},{"name":"lint","state":"passed","detail":""},{"name":"security","state":"passed","detail":"bandit, ruff and loopdev''s rules"},{"name":"secrets","state":"passed","detail":"detect-secrets"},{"name":"imports","state":"passed","detail":""},{"name":"integrity","state":"passed","detail":""}],"stage":"tools","cost_usd":null,"ratings":[]}}' AS BLOB));
INSERT INTO "loopdev_lines" VALUES(2,15,CAST('{"event":"stepped","key":"checks/de68e4cbe416433f864da81ba6c0b159b291472c/6effbf5ed131","value":{"tests":{"passed":4,"failed":0,"errored":0,"failures":[],"red_on_base":[],"flaky":[]},"findings":[],"findings_listed":true,"leaked":false,"critical_cves":0,"checks":[{"name":"tests","state":"passed","detail":"4 passed"},{"name":"lint","state":"passed","detail":""},{"name":"security","state":"passed","detail":"bandit, ruff and loopdev''s rules"},{"name":"secrets","state":"passed","detail":"detect-secrets"},{"name":"imports","state":"passed","detail":""},{"name":"integrity","state":"passed","detail":""},{"name":"types","state":"not_applicable","detail":"the project configures no type checker"},{"name":"format","state":"not_applicable","detail":"the project configures no formatter"},{"name":"dependencies","state":"not_applicable","detail":"no Python dependency was added or altered"}],"stage":"tools","cost_usd":null,"ratings":[]}}' AS BLOB));
INSERT INTO "loopdev_lines" VALUES(2,16,CAST('{"event":"stepped","key":"code/1/late1","value":false}' AS BLOB));
INSERT INTO "loopdev_lines" VALUES(2,17,CAST('{"event":"stepped","key":"solved/code/1","value":true}' AS BLOB));
INSERT INTO "loopdev_lines" VALUES(2,18,CAST('{"event":"stepped","key":"commit/a79972f7b2d8359087563df2666a55ea96740e4e/de68e4cbe416433f864da81ba6c0b159b291472c","value":"9e039ad781027fc57fb467d500fad4bad4a412cd"}' AS BLOB));
INSERT INTO "loopdev_lines" VALUES(2,19,CAST('{"event":"iterated","number":1,"attempt":"9e039ad781027fc57fb467d500fad4bad4a412cd","tree":"de68e4cbe416433f864da81ba6c0b159b291472c","report":{"tests":{"passed":4,"failed":0,"errored":0,"failures":[],"red_on_base":[],"flaky":[]},"findings":[],"findings_listed":true,"leaked":false,"critical_cves":0,"checks":[{"name":"tests","state":"passed","detail":"4 passed"},{"name":"lint","state":"passed","detail":""},{"name":"security","state":"passed","detail":"bandit, ruff and loopdev''s rules"},{"name":"secrets","state":"passed","detail":"detect-secrets"},{"name":"imports","state":"passed","detail":""},{"name":"integrity","state":"passed","detail":""},{"name":"types","state":"not_applicable","detail":"the project configures no type checker"},{"name":"format","state":"not_applicable","detail":"the project configures no formatter"},{"name":"dependencies","state":"not_applicable","detail":"no Python dependency was added or altered"}],"stage":"tools","cost_usd":null,"ratings":[]},"score":{"per_axis":{"correctness":100.0,"security":100.0,"tests":100.0,"tech-debt":100.0,"style":100.0,"ai-first":100.0},"aggregate":100.0,"counts":{"CRITICAL":0,"HIGH":0,"MEDIUM":0,"LOW":0},"tests_green":true,"security_floor_ok":true,"min_score":90.0,"gate_pass":true,"reasons":[],"verified":true,"band":null},"standing":"better","scorecard":[{"criterion":{"id":"C1","kind":"new","text":"Write f2, which returns its number"},"state":"met","basis":"1 test(s)"}],"test_changes":[],"steps":[]}' AS BLOB));
INSERT INTO "loopdev_lines" VALUES(2,20,CAST('{"event":"stepped","key":"finish","value":"659d0e985bc07ce7552010d51d572b4364fbd2ef"}' AS BLOB));
INSERT INTO "loopdev_lines" VALUES(2,21,CAST('{"event":"ended","outcome":"ready","reason":"the gate passed","best":1,"spent_usd":"0.002146","branch":"feat/write-f2-which-returns-its-number-job2","commit":"659d0e985bc07ce7552010d51d572b4364fbd2ef","diff":{"files":2,"added":7,"removed":0},"output":null,"pull_request":null,"pushed":null,"unpublished":"","resets_at":null,"notes":["No model reviewed this change (--effort minimal).","The project has no environment, so its tests run in loopdev''s own.","The run starts from HEAD, without your 1 uncommitted change(s): tests/test_f1.py. --include-dirty starts from them.","No pull request was opened: the repository has no remote."],"next_command":"loopdev merge 20261226-200127-3f6f"}' AS BLOB));
CREATE TABLE loopdev_orders (
	id INTEGER NOT NULL, 
	terms TEXT NOT NULL, 
	PRIMARY KEY (id)
);
INSERT INTO "loopdev_orders" VALUES(1,'{"start":{"base":"760d882f76fbad1f4346197b4c912a011abdf544","tests":["tests/test_f1.py"],"files":["src/shop/f1.py"],"model_flags":["code=claude/sonnet"],"checkout":"","target":"main","uncommitted":false,"notes":[],"branch":null,"follows":false,"remote":null,"issue":null,"documents":[],"plan":null,"plan_only":false,"approvals":false,"job":null,"tests_from":"6eaf825ec10e1e906ee92cfab0850b0bf6258bb1","onto":null},"settings":{"budget":"0.5","effort":"minimal"},"here":"."}');
INSERT INTO "loopdev_orders" VALUES(2,'{"start":{"base":"760d882f76fbad1f4346197b4c912a011abdf544","tests":["tests/test_f2.py"],"files":["src/shop/f2.py"],"model_flags":["code=claude/sonnet"],"checkout":"","target":"main","uncommitted":false,"notes":["The run starts from HEAD, without your 1 uncommitted change(s): tests/test_f1.py. --include-dirty starts from them."],"branch":null,"follows":false,"remote":null,"issue":null,"documents":[],"plan":null,"plan_only":false,"approvals":false,"job":null,"tests_from":"f712e7ac9fdaa8c0dc290a92f1d091a5cea2c1c6","onto":null},"settings":{"budget":"0.5","effort":"minimal"},"here":"."}');
INSERT INTO "loopdev_orders" VALUES(3,'{"start":{"base":"760d882f76fbad1f4346197b4c912a011abdf544","tests":["tests/test_f3.py"],"files":["src/shop/f3.py"],"model_flags":["code=claude/sonnet"],"checkout":"","target":"main","uncommitted":false,"notes":["The run starts from HEAD, without your 2 uncommitted change(s): tests/test_f1.py, tests/test_f2.py. --include-dirty starts from them."],"branch":null,"follows":false,"remote":null,"issue":null,"documents":[],"plan":null,"plan_only":false,"approvals":false,"job":null,"tests_from":"e1ab3fe6391f1074f1e21afd90b708c170165355","onto":null},"settings":{"budget":"0.5","effort":"minimal","scope":["src/"]},"here":"."}');
CREATE TABLE loopdev_pauses (
	account TEXT NOT NULL, 
	until DOUBLE NOT NULL, 
	PRIMARY KEY (account)
);
CREATE TABLE loopdev_queue (
	format INTEGER NOT NULL, 
	turn BIGINT NOT NULL, 
	total BIGINT, 
	root TEXT, 
	together TEXT, 
	PRIMARY KEY (format)
);
INSERT INTO "loopdev_queue" VALUES(1,16,1200000000,'760d882f76fbad1f4346197b4c912a011abdf544','{"of":[1,2],"trials":[{"target":"main","merged":[1,2],"conflicts":[],"outcome":"ready","reason":"","score":100.0,"problems":[]}]}');
CREATE TABLE loopdev_workers (
	id TEXT NOT NULL, 
	lane TEXT NOT NULL, 
	slots INTEGER NOT NULL, 
	expires DOUBLE NOT NULL, 
	checking BOOLEAN NOT NULL, 
	PRIMARY KEY (id)
);
CREATE TABLE notifications (
    message_uuid TEXT NOT NULL DEFAULT (hex(randomblob(16))) PRIMARY KEY,
    destination_uuid TEXT NOT NULL,
    topic TEXT,
    message TEXT NOT NULL,
    created_at_epoch_ms INTEGER NOT NULL DEFAULT (strftime('%s','now') * 1000), "serialization" TEXT DEFAULT NULL, "consumed" BOOLEAN NOT NULL DEFAULT FALSE, consumed_by_function_id INTEGER,
    FOREIGN KEY (destination_uuid) REFERENCES workflow_status(workflow_uuid) 
        ON UPDATE CASCADE ON DELETE CASCADE
);
CREATE TABLE "operation_outputs" (
    workflow_uuid TEXT NOT NULL,
    function_id INTEGER NOT NULL,
    function_name TEXT NOT NULL DEFAULT '',
    output TEXT,
    error TEXT,
    child_workflow_id TEXT,
    started_at_epoch_ms INTEGER,
    completed_at_epoch_ms INTEGER,
    serialization TEXT,
    application_name TEXT DEFAULT NULL,
    retention_timestamp INTEGER NOT NULL DEFAULT (strftime('%s','now') * 1000),
    PRIMARY KEY (workflow_uuid, function_id)
);
INSERT INTO "operation_outputs" VALUES('job-1-3368c785bb80ddff',1,'Dispatch.open.<locals>.carry_out','null',NULL,NULL,1798315281418,1798315287771,'portable_json','loopdev',1798315287000);
INSERT INTO "operation_outputs" VALUES('job-2-372d6b61a6f9f3ba',1,'Dispatch.open.<locals>.carry_out','null',NULL,NULL,1798315288000,1798315294063,'portable_json','loopdev',1798315294000);
CREATE TABLE queues (
    queue_id TEXT PRIMARY KEY DEFAULT (hex(randomblob(16))),
    name TEXT NOT NULL UNIQUE,
    concurrency INTEGER,
    worker_concurrency INTEGER,
    rate_limit_max INTEGER,
    rate_limit_period_sec REAL,
    priority_enabled BOOLEAN NOT NULL DEFAULT FALSE,
    partition_queue BOOLEAN NOT NULL DEFAULT FALSE,
    polling_interval_sec REAL NOT NULL DEFAULT 1.0,
    created_at INTEGER NOT NULL DEFAULT (strftime('%s','now') * 1000),
    updated_at INTEGER NOT NULL DEFAULT (strftime('%s','now') * 1000)
, "application_name" TEXT DEFAULT NULL, "partition_concurrency" INTEGER DEFAULT NULL, "partition_worker_concurrency" INTEGER DEFAULT NULL, "partition_rate_limit_max" INTEGER DEFAULT NULL, "partition_rate_limit_period_sec" REAL DEFAULT NULL);
INSERT INTO "queues" VALUES('01516DD926695FB7146512BAFE9755AF','jobs-1',NULL,1,NULL,NULL,1,0,0.25,1798315280000,1798315280147,'loopdev',NULL,NULL,NULL,NULL);
CREATE TABLE streams (
    workflow_uuid TEXT NOT NULL,
    key TEXT NOT NULL,
    value TEXT NOT NULL,
    "offset" INTEGER NOT NULL, function_id INTEGER NOT NULL DEFAULT 0, "serialization" TEXT DEFAULT NULL,
    PRIMARY KEY (workflow_uuid, key, "offset"),
    FOREIGN KEY (workflow_uuid) REFERENCES workflow_status(workflow_uuid) 
        ON UPDATE CASCADE ON DELETE CASCADE
);
CREATE TABLE workflow_events (
    workflow_uuid TEXT NOT NULL,
    key TEXT NOT NULL,
    value TEXT NOT NULL, "serialization" TEXT DEFAULT NULL,
    PRIMARY KEY (workflow_uuid, key),
    FOREIGN KEY (workflow_uuid) REFERENCES workflow_status(workflow_uuid) 
        ON UPDATE CASCADE ON DELETE CASCADE
);
CREATE TABLE workflow_events_history (
    workflow_uuid TEXT NOT NULL,
    function_id INTEGER NOT NULL,
    key TEXT NOT NULL,
    value TEXT NOT NULL, "serialization" TEXT DEFAULT NULL,
    PRIMARY KEY (workflow_uuid, function_id, key),
    FOREIGN KEY (workflow_uuid) REFERENCES workflow_status(workflow_uuid)
        ON UPDATE CASCADE ON DELETE CASCADE
);
CREATE TABLE workflow_input (
    workflow_uuid TEXT NOT NULL PRIMARY KEY,
    inputs TEXT,
    retention_timestamp INTEGER NOT NULL DEFAULT (strftime('%s','now') * 1000)
);
INSERT INTO "workflow_input" VALUES('job-1-3368c785bb80ddff','{"namedArgs":{},"positionalArgs":[1]}',1798315280000);
INSERT INTO "workflow_input" VALUES('job-2-372d6b61a6f9f3ba','{"namedArgs":{},"positionalArgs":[2]}',1798315287000);
CREATE TABLE workflow_output (
    workflow_uuid TEXT NOT NULL PRIMARY KEY,
    output TEXT,
    error TEXT,
    retention_timestamp INTEGER NOT NULL DEFAULT (strftime('%s','now') * 1000)
);
INSERT INTO "workflow_output" VALUES('job-1-3368c785bb80ddff','null',NULL,1798315287000);
INSERT INTO "workflow_output" VALUES('job-2-372d6b61a6f9f3ba','null',NULL,1798315294000);
CREATE TABLE workflow_schedules (
    schedule_id TEXT PRIMARY KEY,
    schedule_name TEXT NOT NULL UNIQUE,
    workflow_name TEXT NOT NULL,
    workflow_class_name TEXT,
    schedule TEXT NOT NULL,
    status TEXT NOT NULL DEFAULT 'ACTIVE',
    context TEXT NOT NULL
, "last_fired_at" TEXT DEFAULT NULL, "automatic_backfill" BOOLEAN NOT NULL DEFAULT FALSE, "cron_timezone" TEXT DEFAULT NULL, "queue_name" TEXT DEFAULT NULL, "application_name" TEXT DEFAULT NULL, "object_name" TEXT DEFAULT NULL, "object_id" TEXT DEFAULT NULL, "queue_partition_key" TEXT DEFAULT NULL);
CREATE TABLE workflow_status (
    workflow_uuid TEXT PRIMARY KEY,
    status TEXT,
    name TEXT,
    authenticated_user TEXT,
    assumed_role TEXT,
    authenticated_roles TEXT,
    request TEXT,
    output TEXT,
    error TEXT,
    executor_id TEXT,
    created_at INTEGER NOT NULL DEFAULT (strftime('%s','now') * 1000),
    updated_at INTEGER NOT NULL DEFAULT (strftime('%s','now') * 1000),
    application_version TEXT,
    application_id TEXT,
    class_name TEXT DEFAULT NULL,
    config_name TEXT DEFAULT NULL,
    recovery_attempts INTEGER DEFAULT 0,
    queue_name TEXT,
    workflow_timeout_ms INTEGER,
    workflow_deadline_epoch_ms INTEGER,
    inputs TEXT,
    started_at_epoch_ms INTEGER,
    deduplication_id TEXT,
    priority INTEGER NOT NULL DEFAULT 0
, queue_partition_key TEXT, forked_from TEXT, "owner_xid" TEXT DEFAULT NULL, "parent_workflow_id" TEXT DEFAULT NULL, "serialization" TEXT DEFAULT NULL, "delay_until_epoch_ms" BIGINT DEFAULT NULL, "was_forked_from" BOOLEAN NOT NULL DEFAULT FALSE, "rate_limited" BOOLEAN NOT NULL DEFAULT FALSE, "completed_at" BIGINT, "attributes" TEXT, "schedule_name" TEXT, "debounce_deadline_epoch_ms" BIGINT DEFAULT NULL, "is_debounced" BOOLEAN NOT NULL DEFAULT FALSE, "application_name" TEXT DEFAULT NULL, "creator_xid" TEXT DEFAULT NULL, "suspend_key" TEXT DEFAULT NULL, "archive_pending" BOOLEAN DEFAULT NULL, "result_waiter_ids" TEXT DEFAULT NULL, "object_name" TEXT DEFAULT NULL, "object_id" TEXT DEFAULT NULL);
INSERT INTO "workflow_status" VALUES('job-1-3368c785bb80ddff','SUCCESS','job',NULL,NULL,NULL,NULL,NULL,NULL,'host-3e3a49de',1798315280000,1798315287000,'1',NULL,NULL,NULL,1,'jobs-1',NULL,NULL,NULL,1798315281000,NULL,0,NULL,NULL,NULL,NULL,'portable_json',NULL,0,0,1798315287000,'null',NULL,NULL,0,'loopdev','f12a7cba-642d-4da9-a8fb-3b4b078d372e',NULL,NULL,NULL,NULL,NULL);
INSERT INTO "workflow_status" VALUES('job-2-372d6b61a6f9f3ba','SUCCESS','job',NULL,NULL,NULL,NULL,NULL,NULL,'host-3e3a49de',1798315287000,1798315294000,'1',NULL,NULL,NULL,1,'jobs-1',NULL,NULL,NULL,1798315287000,NULL,0,NULL,NULL,NULL,NULL,'portable_json',NULL,0,0,1798315294000,'null',NULL,NULL,0,'loopdev','fecff920-2956-4a78-bb69-ef1c4cf43133',NULL,NULL,NULL,NULL,NULL);
CREATE INDEX ix_loopdev_jobs_state ON loopdev_jobs (state);
CREATE INDEX ix_loopdev_jobs_workflow ON loopdev_jobs (workflow);
CREATE INDEX workflow_status_created_at_index ON workflow_status (created_at);
CREATE INDEX idx_workflow_topic ON notifications (destination_uuid, topic);
CREATE INDEX "idx_workflow_status_delayed" ON "workflow_status" ("delay_until_epoch_ms") WHERE status = 'DELAYED';
CREATE INDEX "idx_workflow_status_forked_from" ON "workflow_status" ("forked_from") WHERE "forked_from" IS NOT NULL;
CREATE INDEX "idx_workflow_status_parent_workflow_id" ON "workflow_status" ("parent_workflow_id") WHERE "parent_workflow_id" IS NOT NULL;
CREATE UNIQUE INDEX "uq_workflow_status_dedup_id" ON "workflow_status" ("queue_name", "deduplication_id") WHERE "deduplication_id" IS NOT NULL;
CREATE INDEX "idx_workflow_status_pending" ON "workflow_status" ("created_at") WHERE "status" = 'PENDING';
CREATE INDEX "idx_workflow_status_failed" ON "workflow_status" ("status", "created_at") WHERE "status" IN ('ERROR', 'CANCELLED', 'MAX_RECOVERY_ATTEMPTS_EXCEEDED');
CREATE INDEX "idx_workflow_status_rate_limited" ON "workflow_status" ("queue_name", "started_at_epoch_ms") WHERE "rate_limited" = TRUE;
CREATE INDEX "idx_workflow_status_completed_at" ON "workflow_status" ("completed_at") WHERE "completed_at" IS NOT NULL;
CREATE INDEX "idx_workflow_status_started_at" ON "workflow_status" ("started_at_epoch_ms") WHERE "started_at_epoch_ms" IS NOT NULL;
CREATE INDEX "idx_workflow_status_schedule_name" ON "workflow_status" ("schedule_name") WHERE "schedule_name" IS NOT NULL;
CREATE UNIQUE INDEX "uq_application_versions_owner_version"
    ON application_versions ("application_name", "version_name")
    WHERE "application_name" IS NOT NULL;
CREATE UNIQUE INDEX "uq_application_versions_unclaimed_version"
    ON application_versions ("version_name")
    WHERE "application_name" IS NULL;
CREATE INDEX idx_workflow_input_retention
    ON workflow_input (retention_timestamp);
CREATE INDEX idx_workflow_output_retention
    ON workflow_output (retention_timestamp);
CREATE INDEX idx_operation_outputs_retention
    ON operation_outputs (retention_timestamp);
CREATE INDEX "idx_workflow_status_in_flight_v2" ON "workflow_status" ("queue_name", "status", "priority", "created_at", "application_name") WHERE "status" IN ('ENQUEUED', 'PENDING');
CREATE INDEX "idx_workflow_status_partition_dequeue_v3" ON "workflow_status" ("queue_name", "status", "queue_partition_key", "priority", "created_at", "workflow_uuid", "application_name") WHERE "status" IN ('ENQUEUED', 'PENDING') AND "queue_partition_key" IS NOT NULL;
CREATE INDEX "idx_operation_outputs_completed_at_function_name_v2" ON "operation_outputs" ("completed_at_epoch_ms", "function_name", "application_name");
CREATE INDEX "idx_application_versions_timestamp" ON "application_versions" ("version_timestamp" DESC);
CREATE INDEX "idx_application_versions_owner_timestamp" ON "application_versions" ("application_name", "version_timestamp" DESC);
CREATE INDEX "idx_workflow_status_suspended" ON "workflow_status" ("delay_until_epoch_ms") WHERE "status" = 'SUSPENDED';
CREATE INDEX "idx_workflow_status_deadline_v2" ON "workflow_status" ("workflow_deadline_epoch_ms") WHERE "status" IN ('ENQUEUED', 'PENDING', 'DELAYED', 'SUSPENDED') AND "workflow_deadline_epoch_ms" IS NOT NULL;
CREATE INDEX "idx_external_objects_store_created_at" ON "external_objects" ("store_id", "created_at");
CREATE INDEX "idx_workflow_status_archive_pending" ON "workflow_status" ("application_name", "completed_at", "workflow_uuid") WHERE "archive_pending" IS TRUE;
CREATE INDEX "idx_workflow_status_object" ON "workflow_status" ("object_name", "created_at", "application_name") WHERE "object_name" IS NOT NULL;
CREATE INDEX "idx_workflow_status_object_id" ON "workflow_status" ("object_id", "created_at", "application_name") WHERE "object_id" IS NOT NULL;
COMMIT;
