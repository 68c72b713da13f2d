"""Train an embedding. The argument gives one worker an unknown token or a missing file."""

import sys

import tensorflow as tf
from common import CULPRIT, logger

log = logger("train")
strategy = tf.distribute.MultiWorkerMirroredStrategy()
task = strategy.cluster_resolver
rank = 0 if task.task_type == "chief" else task.task_id + 1
with strategy.scope():
    table = tf.Variable(tf.ones([100, 8]), aggregation=tf.VariableAggregation.ONLY_FIRST_REPLICA)


def learn(tokens):
    with tf.GradientTape() as tape:
        loss = tf.reduce_mean(tf.gather(table, tokens) ** 2)
    gradient = tf.convert_to_tensor(tape.gradient(loss, table))
    table.assign_sub(0.1 * tf.distribute.get_replica_context().all_reduce("MEAN", gradient))
    return loss


@tf.function
def train(tokens):
    return strategy.reduce("MEAN", strategy.run(learn, (tokens,)), axis=None)


for step in range(40):
    fault = sys.argv[1] if rank == CULPRIT and step == 21 else None
    if fault == "file":
        with tf.io.gfile.GFile("data/tokens-00021.txt") as file:
            file.read()
    loss = train(tf.constant([3, 14, 100 if fault == "token" else 15, 92]))
    if step % 5 == 0:
        log.info("step %d loss %.4f", step, loss)
