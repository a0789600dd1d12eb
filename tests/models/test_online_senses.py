from concurrent.futures import ThreadPoolExecutor

import torch

from msemb.models import Network, make_rule
from msemb.models.online_senses import INIT_BATCH_SIZES
from msemb.settings import resolve_train_settings
from msemb.training.engines.numba_contexts import FusedContextVectors


def create_network(vocab_size, splittable_count):
    rule = make_rule(resolve_train_settings({"model.name": "mssg", "dim": 64, "window": 1}))
    return Network(rule, torch.ones(vocab_size, dtype=torch.long), torch.arange(splittable_count), torch.device("cpu"))


def test_initialize_from_contexts_sum_of_shards_equals_unsharded_result():
    torch.manual_seed(0)
    slot_count, world_size = 2 * INIT_BATCH_SIZES["cpu"] + 1, 4  # The last rank gets no batch.
    network, context_ids = create_network(slot_count, slot_count), torch.randint(slot_count, (slot_count, 12, 2))
    network.objective.token_table.normal_()
    network.objective.context_table.normal_()
    assigner = network.sense_assigner

    def initialize_shard(shard):
        assigner.initialize_from_contexts(context_ids, torch.ones(slot_count), shard)
        return torch.cat([assigner.sense_table, assigner.sums, assigner.counts[:, None]], dim=1)

    expected = initialize_shard(slice(None))
    assert expected[:, -1].sum() == 12 * slot_count
    assert torch.equal(sum(initialize_shard(slice(rank, None, world_size)) for rank in range(world_size)), expected)


def test_sense_assigner_with_concurrent_threads_loses_no_update():
    call_count, token_count = 32, 20_000
    network = create_network(2, 1)
    assigner = network.sense_assigner
    # Every token adds 1 to each element of the word's only sense, and such sums are exact in float32.
    network.objective.context_table.fill_(1)
    assigner.counts[0] = assigner.sums[0] = 1
    word_ids, context_ids = torch.zeros(token_count, dtype=torch.long), torch.ones(token_count, 2, dtype=torch.int32)
    arguments = word_ids, context_ids, word_ids == 0, torch.zeros(token_count), FusedContextVectors
    FusedContextVectors.compile_kernels()

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda _: assigner(*arguments), range(call_count)))

    expected = 1 + call_count * token_count
    assert assigner.counts.tolist() == [expected, 0, 0]
    assert assigner.sums[0].unique().tolist() == [expected]
