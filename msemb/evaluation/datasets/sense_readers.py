"""Readers for the benchmarks that test sense vectors, and for the induction benchmarks with coarse senses."""

import re
from collections import Counter
from pathlib import Path
from xml.etree import ElementTree

from msemb.embeddings.targets import Context
from msemb.errors import MsembError
from msemb.evaluation.datasets.items import OutlierCase, SenseInstance, SubstitutionInstance
from msemb.evaluation.datasets.readers import build_context, parse_lines

OUTLIER_GROUP_SIZE = 8
_MULTIWORD_PATTERN = re.compile(r"[ -]")
"""Hyphenated words count as several, as in Melamud's scorer."""


def read_substitution_candidates(path: Path) -> dict[str, list[str]]:
    """Return the sorted single-word candidates of each `lemma.pos`."""

    def parse_line(line: str) -> tuple[str, list[str]]:
        key, candidates = line.split("::")
        words = set(map(str.strip, candidates.split(";")))
        return key, sorted(word for word in words if word and not _MULTIWORD_PATTERN.search(word))

    return dict(parse_lines(path, parse_line))


def read_substitutions(
    data_path: Path, gold_path: Path, candidates_by_key: dict[str, list[str]], encoding: str = "utf-8"
) -> list[SubstitutionInstance]:
    """Return the instances that have a single-word gold substitute. `encoding` is that of `data_path`."""

    def parse_gold_line(line: str) -> tuple[str, Counter[str]]:
        header, entries = line.split("::")
        weights: Counter[str] = Counter()
        for entry in filter(str.strip, entries.split(";")):
            substitute, weight = entry.strip().rsplit(maxsplit=1)
            if not _MULTIWORD_PATTERN.search(substitute):
                weights[substitute] += int(weight)
        return header.split()[1], weights

    weights_by_id = dict(parse_lines(gold_path, parse_gold_line))

    def parse_data_line(line: str) -> SubstitutionInstance | None:
        key, instance_id, token_index, text = line.split("\t")
        if not (weights := weights_by_id.get(instance_id)):
            return None
        lemma, pos, *_ = key.split(".")  # A few keys have a second part of speech.
        context, candidates = _split_at_token(text, int(token_index)), candidates_by_key[f"{lemma}.{pos}"]
        return SubstitutionInstance(lemma, context, list(weights), list(weights.values()), candidates)

    return parse_lines(data_path, parse_data_line, encoding)


def read_outlier_group(path: Path) -> list[OutlierCase]:
    """Read one word per line: the members of a group, then as many outliers."""
    words = parse_lines(path, str.strip)
    if len(words) != 2 * OUTLIER_GROUP_SIZE:
        raise MsembError(f"{path}: expected {2 * OUTLIER_GROUP_SIZE} words, found {len(words)}; download it again")
    return [OutlierCase(words[:OUTLIER_GROUP_SIZE], outlier) for outlier in words[OUTLIER_GROUP_SIZE:]]


def read_coarsewsd(word: str, data_path: Path, gold_path: Path) -> list[SenseInstance]:
    """Read one split of `word`, whose labels are on the matching lines of `gold_path`."""
    labels = iter(parse_lines(gold_path, lambda line: str(int(line))))

    def parse_line(line: str) -> SenseInstance:
        token_index, text = line.split("\t")
        return SenseInstance(word, _split_at_token(text, int(token_index)), next(labels), word)

    return parse_lines(data_path, parse_line)


def read_wsiatscale(path: Path) -> list[SenseInstance]:
    """Return the passages, with the labels of the first annotator."""

    def parse_line(line: str) -> SenseInstance | None:
        word, text, label, *_ = line.split("\t")
        if label == "ann#1":  # The header.
            return None
        left, target, right = text.split("@ @")
        return SenseInstance(word, build_context([left.strip()], target.strip(), [right.strip()]), label, word)

    return parse_lines(path, parse_line)


def read_senseval3(data_path: Path, key_path: Path, sense_map_path: Path) -> list[SenseInstance]:
    """Label each instance with the coarse parent of its first sense. Unassignable instances (`U`) are skipped."""
    parent_by_sense = {fields[0]: fields[-1] for fields in parse_lines(sense_map_path, str.split)}
    sense_by_instance_id = dict(parse_lines(key_path, lambda line: (line.split()[1], line.split()[2])))
    instances = []
    try:
        for lexelt in ElementTree.parse(data_path).iter("lexelt"):
            group = lexelt.attrib["item"]
            for element in lexelt.iter("instance"):
                (passage,) = element.iter("context")
                (head,) = passage
                context = Context((passage.text or "").lstrip(), (head.tail or "").rstrip(), head.text or "")
                if (sense := sense_by_instance_id[element.attrib["id"]]) != "U":
                    label = parent_by_sense.get(sense, sense)
                    instances.append(SenseInstance(group.partition(".")[0], context, label, group))
    except (ElementTree.ParseError, ValueError, KeyError) as error:
        raise MsembError(
            f"{data_path}: expected Senseval XML with an entry in {key_path.name} for each instance ({error}); "
            "download both files again"
        ) from None
    return instances


def _split_at_token(text: str, token_index: int) -> Context:
    tokens = text.split()
    return build_context(tokens[:token_index], tokens[token_index], tokens[token_index + 1 :])
