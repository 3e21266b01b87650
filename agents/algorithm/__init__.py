"""The learning algorithm, with no file or clock access.

Read it in this order: selfplay, takebacks, targets, replay, learner. Then sources, for the
alternatives to plain self-play, and replicas, for several learners.
"""
