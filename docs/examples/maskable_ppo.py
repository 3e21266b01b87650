"""Train MaskablePPO against the random opponent: `pip install sb3-contrib`, then run this file."""

import gymnasium
from sb3_contrib import MaskablePPO

env = gymnasium.make("envs:DropFour-v0", seat="random")
model = MaskablePPO("MlpPolicy", env, batch_size=256, learning_rate=1e-3, seed=0)
model.learn(total_timesteps=60_000)

games, wins = 1000, 0
for seed in range(games):
    observation, info = env.reset(seed=seed)
    over = False
    while not over:
        action, _ = model.predict(observation, action_masks=info["action_mask"], deterministic=True)
        observation, reward, over, _, info = env.step(action)
    wins += reward == 1
print(f"Won {wins / games:.1%} of {games} games against random.")
