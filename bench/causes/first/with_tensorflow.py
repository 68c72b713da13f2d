"""Sum a number over all replicas at each step."""

import faults
import tensorflow as tf

strategy = tf.distribute.MultiWorkerMirroredStrategy()
resolver = strategy.cluster_resolver
rank = 0 if resolver.task_type == "chief" else 1 + resolver.task_id


@tf.function
def total():
    return strategy.reduce("SUM", strategy.run(lambda: tf.constant(1.0)), axis=None)


for step in range(10):
    faults.at_step(step, rank)
    total().numpy()
