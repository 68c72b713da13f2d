"""Fit a cubic to a sine wave, with TensorFlow."""

import checkpoints
import tensorflow as tf

strategy = tf.distribute.MultiWorkerMirroredStrategy()


def gradient(weights, x):
    with tf.GradientTape() as tape:
        tape.watch(weights)
        loss = tf.reduce_mean((tf.math.polyval(tf.unstack(weights), x) - tf.sin(x)) ** 2)
    return tape.gradient(loss, weights)


@tf.function
def learn(weights, x):
    return weights - 0.01 * strategy.reduce("MEAN", strategy.run(gradient, (weights, x)), axis=None)


checkpoints.train(strategy.cluster_resolver.task_id, learn)
