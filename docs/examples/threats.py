"""An encoding: both players' stones and threats, and the cells that can be played."""

from envs import rules


def encode(game, own, occupied):
    other = own ^ occupied
    return (
        own,
        other,
        rules.threats(game, own, occupied),
        rules.threats(game, other, occupied),
        rules.playable(game, occupied),
    )
