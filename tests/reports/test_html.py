import json
import os
import re
import shutil
import subprocess
import sys
from itertools import pairwise
from urllib.parse import unquote

import pytest

import msemb
from msemb.cli import report as report_command
from msemb.evaluation import Verdict
from msemb.reports.html import browser
from msemb.reports.html import page as page_module
from msemb.reports.verdicts import VerdictLine
from tests.texts import generate_topic_lines
from tests.trained import get_trained_model

CHROMIUM_FLAGS = (
    "--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking "
    "--disable-component-update --disable-sync"
)
MARKUP_TOKEN = "</script><img/src=x/onerror=document.title=1>&amp;{{7*7}}"
# Runs after the page's own script, simulates user input, and replaces the body with the observed state as JSON.
BROWSER_TEST_SCRIPT = """<script>
const getTexts = (selector) => [...document.querySelectorAll(selector)].map((node) => node.textContent);
const getState = () => ({
  listed: getTexts("#word-list a"), status: getTexts("#search-status")[0], senses: getTexts(".sense h3"),
  marks: getTexts("mark"), quotes: getTexts("blockquote"), heading: getTexts("#word-view > h3")[0],
  pointCounts: [...document.querySelectorAll(".scatter-plot g")].map((group) => group.children.length),
});
const searchFor = (query) => {
  searchInput.value = query;
  searchInput.dispatchEvent(new Event("input"));
  return getState();
};
window.addEventListener("load", () => {
  const state = { initial: getState(), noMatch: searchFor("zzzz"), match: searchFor(" BANK") };
  document.querySelector(".sense").dispatchEvent(new Event("mouseenter"));
  state.dimmedCount = document.querySelectorAll(".dimmed").length;
  const link = document.querySelector(".sense dd a");
  link.click();
  window.dispatchEvent(new Event("hashchange"));
  Object.assign(state, { link: link.textContent, afterClick: getState() });
  Object.assign(state, { markup: searchFor("onerror"), title: document.title });
  state.imageWidths = [...document.images].map((image) => image.naturalWidth);
  state.overflow = document.documentElement.scrollWidth - window.innerWidth;
  document.body.textContent = `STATE${encodeURIComponent(JSON.stringify(state))}STATE`;
});
</script>"""


def parse_entries(page):
    return json.loads(re.search(r'id="data" type="application/json">(.*?)</script>', page, re.DOTALL)[1])


@pytest.fixture(scope="module")
def scored_report(small_train_settings, tmp_path_factory):
    """Return a model trained on text with HTML markup, a benchmark file, and the model's report."""
    directory = tmp_path_factory.mktemp("report")
    lines = [{"text": f"{line} {MARKUP_TOKEN}", "note": "<i>é</i>"} for line in generate_topic_lines()]
    settings = small_train_settings | {
        "corpus": lines,
        "epochs": 10,
        "tokenizer": "whitespace",
        "out": directory / "<i>&model",
    }
    model = msemb.train(**settings, model="mssg", senses=2, top_words=30)
    contexts = [line.replace("bank", "<b>bank</b>") for line in generate_topic_lines(80, seed=1) if "bank" in line]
    pairs = pairwise(contexts)
    rows = [f"bank\tbank\t{int(('river' in left) == ('river' in right))}\t{left}\t{right}" for left, right in pairs]
    benchmark = directory / "a&b.tsv"
    benchmark.write_text("\n".join(["word1\tword2\tscore\tcontext1\tcontext2", *rows]))
    report_command.main(
        [f"ckpt={model.name}", f"benchmarks={benchmark}", f"out={directory / 'report.html'}", "words=amoney"]
    )
    return model, benchmark, (directory / "report.html").read_text(encoding="utf-8")


@pytest.fixture(scope="module")
def browser_state(scored_report, tmp_path_factory):
    if not (chromium := shutil.which("chromium")):
        pytest.skip("no chromium on PATH")
    directory = tmp_path_factory.mktemp("browser")
    (directory / "page.html").write_text(scored_report[2].replace("</body>", BROWSER_TEST_SCRIPT), encoding="utf-8")
    flags = [*CHROMIUM_FLAGS.split(), f"--user-data-dir={directory / 'profile'}", "--window-size=520,800", "--dump-dom"]
    flags += ["--no-sandbox"] * (hasattr(os, "geteuid") and os.geteuid() == 0)
    process = subprocess.run([chromium, *flags, (directory / "page.html").as_uri()], capture_output=True, check=True)
    return json.loads(unquote(process.stdout.decode().split("STATE")[1]))


def test_page_with_benchmark_shows_scores_and_verdict(scored_report):
    model, benchmark, page = scored_report
    rows = msemb.evaluate(model, benchmarks=[benchmark])
    row = next(row for row in rows if (row["measure"], row["metric"]) == ("avg_sim_c", "spearman"))
    assert f"{row['value']:.3f} ({row['low']:.3f} to {row['high']:.3f})" in page
    assert "Do the senses help?" in page and "words have several senses" in page
    assert '"answer">Unknown: no benchmark gave a test of the senses.<' in page
    assert f"{model.summary['loss'][-1]:.3f} in the last" in page and "<dt>model.top_words</dt><dd>30</dd>" in page


def test_page_verdict_css_class_depends_on_verdict_not_text(scored_report, tmp_path, monkeypatch):
    model, benchmark, _ = scored_report
    verdicts = [Verdict.BETTER, Verdict.WORSE, Verdict.INCONCLUSIVE, None]
    lines = [VerdictLine("senses beat", verdict) for verdict in verdicts]
    monkeypatch.setattr(page_module, "build_verdict_lines", lambda evaluation, model: lines)
    msemb.report(model, tmp_path / "page.html", benchmarks=[benchmark])
    page = (tmp_path / "page.html").read_text(encoding="utf-8")
    assert re.findall(r'<li class="(\w*)">senses beat', page) == ["better", "worse", "inconclusive", ""]


def test_page_entries_match_model_senses(scored_report):
    model, _, page = scored_report
    entries = parse_entries(page)
    words = [entry["word"] for entry in entries]
    assert words[:2] == ["amoney", model.ambiguous_words(1)[0][0]] and len(words) == 30
    bank_entry = entries[words.index("bank")]
    for sense, sense_entry in zip(model.senses("bank", neighbors=10), bank_entry["senses"], strict=True):
        assert repr(sense).startswith(f"{sense.label}  {sense_entry['percent']}%")
        assert sense_entry["neighbors"] == [[neighbor.word, neighbor.sense] for neighbor in sense.neighbors]
        assert sense_entry["collocations"] == sense.collocations and sense_entry["gloss"] == sense.gloss
    assert bank_entry["stability"].startswith(f"{model.senses('bank').stability:.2f} (")


def test_page_with_markup_in_inputs_is_escaped_and_self_contained(scored_report):
    page = scored_report[2]
    assert all(url.startswith(("#", "data:")) for url in re.findall(r'(?:src|href)="([^"]*)', page))
    assert "<img/" not in page and "<i>" not in page and "a&b" not in page


def test_browser_search_and_links_select_words(scored_report, browser_state):
    initial, no_match, match = browser_state["initial"], browser_state["noMatch"], browser_state["match"]
    assert len(initial["listed"]) == 30 and initial["senses"][0].startswith("amoney#0")
    assert not no_match["listed"] and "No matching word" in no_match["status"]
    assert match["listed"] == ["bank"] and match["marks"] == ["bank"] * 6
    assert match["senses"][1].startswith(f"bank#1{scored_report[0].senses('bank')[1].share:.0%}")
    assert sum(match["pointCounts"]) == 240 and min(match["pointCounts"]) > 50 and browser_state["dimmedCount"] == 1
    assert browser_state["afterClick"]["senses"][0].startswith(browser_state["link"].split("#")[0] + "#0")
    assert len(browser_state["imageWidths"]) == 2 and min(browser_state["imageWidths"]) > 0
    assert browser_state["overflow"] <= 0


def test_browser_markup_in_corpus_renders_as_text(browser_state):
    assert browser_state["markup"]["listed"] == [MARKUP_TOKEN] and MARKUP_TOKEN in browser_state["markup"]["quotes"][0]
    assert browser_state["markup"]["quotes"][0].endswith("; note=<i>é</i>")
    assert "stability 0." in browser_state["match"]["heading"] or "stability 1." in browser_state["match"]["heading"]
    assert browser_state["title"] == "<i>&model · msemb"


def test_report_examples_and_scores_disabled_omits_both(small_train_settings, tmp_path):
    msemb.report(get_trained_model(small_train_settings).name, tmp_path / "page.html", examples=False, scores=False)
    page = (tmp_path / "page.html").read_text(encoding="utf-8")
    assert [sense["examples"] for entry in parse_entries(page) for sense in entry["senses"]] == [[]] * 12
    assert 'id="scores"' not in page


def test_report_words_beyond_top_have_decreasing_detail(small_train_settings, tmp_path, monkeypatch):
    monkeypatch.setattr(browser, "MAX_BRIEF_WORDS", 2)
    monkeypatch.setattr(browser, "MAX_OUTLINE_WORDS", 1)
    monkeypatch.setattr(browser, "MAX_SHARE_ONLY_WORDS", 1)
    msemb.report(get_trained_model(small_train_settings), tmp_path / "page.html", top=1, scores=False)
    page = (tmp_path / "page.html").read_text(encoding="utf-8")
    senses = [entry["senses"][0] for entry in parse_entries(page)]
    field_lengths = sorted(
        [len(sense.get("neighbors", [])), len(sense.get("examples", [])), "gloss" in sense] for sense in senses
    )
    assert field_lengths == [[0, 0, 0], [0, 0, 1], [0, 1, 1], [0, 1, 1], [10, 3, 1]] and "omitted: 1." in page


def test_report_single_sense_or_imported_model_writes_page(small_train_settings, tmp_path):
    get_trained_model(small_train_settings).export(tmp_path / "senses.txt", vectors="senses")
    (tmp_path / "pairs.csv").write_text("word1,word2,score\ncat,dog,7\ncat,car,1\ncar,bus,8\n")
    for model, expected in (
        (get_trained_model(small_train_settings, "skipgram"), "one sense"),
        (tmp_path / "senses.txt", "imported vectors"),
    ):
        msemb.report(model, tmp_path / "page.html", overwrite=True, benchmarks=[tmp_path / "pairs.csv"])
        page = (tmp_path / "page.html").read_text(encoding="utf-8")
        assert expected in page and "0 of 3" in page


def test_report_without_public_benchmarks_scores_smoke_test(small_train_settings, tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "gensim", None)
    msemb.report(get_trained_model(small_train_settings), tmp_path / "page.html", data_dir=tmp_path)
    page = (tmp_path / "page.html").read_text(encoding="utf-8")
    assert parse_entries(page) and "smoke test" in page and str(tmp_path) not in page


@pytest.mark.parametrize(
    ("settings", "message"), [({"words": "bnak"}, "did you mean"), ({"benchmarks": "x"}, "neither")]
)
def test_report_invalid_setting_writes_no_file(small_train_settings, tmp_path, settings, message):
    with pytest.raises(msemb.MsembError, match=message):
        msemb.report(get_trained_model(small_train_settings), tmp_path / "page.html", **settings)
    assert not list(tmp_path.iterdir())
