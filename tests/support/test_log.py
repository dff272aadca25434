import ledger
from ledger import Db, Task, step
from ledger.support.log import log
from tests.kit.shop import shop


def test_a_line_logged_within_a_call_names_its_run_trial_and_call(capsys):
    domain = shop(Task("t", opening="Hi", reference=[step("ping"), step("complain")]))

    @domain.tool
    def complain(db: Db) -> str:
        """Log a line."""
        log.warning("slow")
        return "ok"

    run = ledger.evaluate(domain, "reference", repeat=1)
    log.warning("afterwards")
    *_, within, after = capsys.readouterr().err.splitlines()
    assert {f"run={run.id[:8]}", f"trial={run.trials()[0].id[:8]}", "call=2"} < {*within.split()}
    assert "=" not in after
