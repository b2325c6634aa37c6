import runner
from runner.messages import Message, Private
from runner.output.report.page import sweep_page
from runner.output.terminal.ranking import format_ranking
from runner.sweep.ranking import Outcome, rank_jobs
from tests.report.support import job, table, visible


def page_of(results, failed=()):
    outcomes = [Outcome.of(name, result) for name, result in results.items()]
    error = Message("it <i>broke</i> on ", Private("Brechin"))
    ranking = rank_jobs(outcomes + [Outcome(name, error=error) for name in failed])
    return ranking, sweep_page(ranking, [each.summary for each in outcomes] + [None] * len(failed))


def test_the_ranking_shows_the_leader_the_differences_and_one_chart():
    results = {name: job("dataset=wine", f"preprocess={name}") for name in ("none", "standard")}
    ranking, page = page_of(results)
    _, leader, other = table(page, "ranking")
    difference = ranking.jobs[0].difference.model_dump()
    assert (leader[0].split()[0], leader[2]) == ("standard", "leader")
    assert other[2] == f"{difference['value']:+.4f}"
    assert other[3] == f"{difference['low']:+.4f} to {difference['high']:+.4f}"
    assert "standard is ahead of the other job by more than chance" in visible(page)
    assert page.count("<svg") == 1


def test_a_lead_within_chance_is_called_so():
    results = {name: job("dataset=wine", f"preprocess={name}") for name in ("minmax", "standard")}
    assert "could be chance" in visible(page_of(results)[1])


def test_jobs_on_other_splits_are_overlaid_but_not_ranked():
    _, page = page_of({cv: job("dataset=iris", f"cv={cv}") for cv in ("loo", "holdout")})
    assert "No job leads" in page
    assert len(table(page, "unranked")) == 3
    assert page.count("<svg") == 1


def test_failed_jobs_are_shown_even_if_no_other_finished():
    _, page = page_of({}, failed=["<b>first"])
    assert "No job finished" in page
    assert "<b>first failed. it <i>broke</i>" in visible(page)
    assert "Brechin" not in page


def test_a_job_is_linked_only_if_it_has_a_report():
    results = {
        report: runner.run("dataset=iris", "tracking=none", f"report={report}", f"output_dir={n}")
        for n, report in enumerate(["true", "false"])
    }
    _, page = page_of(results)
    assert 'href="0/report.html"' in page
    assert page.count("<a ") == 1


def test_only_the_leaders_test_score_is_shown_with_its_corrected_score():
    results = {name: job("dataset=wine", f"preprocess={name}") for name in ("none", "standard")}
    ranking, page = page_of(results)
    other, leader = (f"{one.info.test['accuracy'].value:.4f}" for one in results.values())
    corrected = f"{ranking.groups[0].corrected.value:.4f}"
    for shown in (visible(page), " ".join(format_ranking(ranking).split())):
        assert f"report accuracy {leader} (" in shown
        assert f"it scores {corrected} (" in shown
        assert other not in shown


def test_an_exact_tie_is_no_lead():
    _, page = page_of(dict.fromkeys("ab", job("dataset=wine")))
    assert "a ties with b" in page
    assert table(page, "ranking")[2][2] == "tie"
