"""The input of TensorBoard's Embedding Projector: vectors.tsv and metadata.tsv. This format is write-only."""

from pathlib import Path

from msemb.embeddings.sense_vectors import SenseVectors
from msemb.files import write_atomically
from msemb.vector_formats.export_rows import ExportRows, format_vector_line, validate_words_for_text

FILE_NAMES = ("vectors.tsv", "metadata.tsv")


def write_directory(model: SenseVectors, directory: Path, vectors: str, overwrite: bool) -> None:
    """Write both files. Fields are never quoted, because the projector does not parse quotes."""
    rows = ExportRows(model, vectors)
    validate_words_for_text(model.words)
    sense_names = model.lexicon.sense_names
    shares = model.lexicon.compute_sense_shares(model.build_id_tensor(*range(len(model.words)))).cpu().numpy()
    vector_name, metadata_name = FILE_NAMES
    with (
        write_atomically(directory / vector_name, overwrite=overwrite) as vector_file,
        write_atomically(directory / metadata_name, overwrite=overwrite) as metadata_file,
    ):
        metadata_file.write("label\tword\tsense\tshare\tname\n")
        for (word, sense), (label, vector) in zip(rows.word_senses, rows.iter_labeled_vectors(), strict=True):
            if sense is None:
                sense_fields = "global\t1\t"
            else:
                word_id = model.word_to_id[word]
                name = sense_names[word_id][sense] if word_id in sense_names else None
                sense_fields = f"{sense}\t{shares[word_id, sense]:.4g}\t{name or ''}"
            metadata_file.write(f"{label}\t{word}\t{sense_fields}\n")
            vector_file.write(format_vector_line(vector, "\t"))
