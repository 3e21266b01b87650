"""The search with an outside model: its own overhead, and its speed beside OpenSpiel's MCTS."""

import numpy as np

import agents
from benchmarks.tools import import_peer, list_solved_files, load_solved_sets, once, row

NODES = 200
PEER_POSITION_COUNT = 100


class CountingModel:
    def __init__(self, function):
        self.function = function
        self.batch_sizes = []

    def __call__(self, observations):
        self.batch_sizes.append(len(observations))
        return self.function(observations)


def measure_evaluate(function):
    """The positions that `evaluate` passes to the model each second, and its batch sizes."""
    agents.evaluate(agents.ModelAgent(function, nodes=1), *list_solved_files())
    model = CountingModel(function)
    agent = agents.ModelAgent(model, NODES)
    elapsed, _ = once(lambda: agents.evaluate(agent, *list_solved_files()))
    return sum(model.batch_sizes) / elapsed, np.array(model.batch_sizes)


def measure_open_spiel(pyspiel, mcts, function):
    """With uniform priors, so that each simulation calls the model at most once."""
    model = CountingModel(function)

    class Evaluator(mcts.Evaluator):
        def evaluate(self, state):
            player = state.current_player()
            planes = np.reshape(state.observation_tensor(player), (3, 6, 7)).astype(np.float32)
            value = float(model(planes[np.newaxis, :2].transpose(0, 2, 3, 1))[0, 0])
            return np.array([value, -value] if player == 0 else [-value, value])

        def prior(self, state):
            actions = state.legal_actions()
            return [(action, 1 / len(actions)) for action in actions]

    game = pyspiel.load_game("connect_four")
    bot = mcts.MCTSBot(game, 2, NODES, Evaluator(), random_state=np.random.RandomState(0))
    positions = [position for group in load_solved_sets().values() for position in group]
    states = []
    for position in positions[:: len(positions) // PEER_POSITION_COUNT]:
        states.append(game.new_initial_state())
        for digit in position.board.moves:
            states[-1].apply_action(int(digit) - 1)
    elapsed, _ = once(lambda: [bot.step(state) for state in states])
    return sum(model.batch_sizes) / elapsed


def create_torch_model(torch):
    """The network of docs/examples/pytorch_td.py, untrained."""
    nn = torch.nn
    torch.manual_seed(0)
    torch.set_num_threads(1)
    convolution = nn.Conv2d(2, 64, 4), nn.ReLU(), nn.Flatten()
    network = nn.Sequential(
        *convolution, nn.Linear(768, 64), nn.ReLU(), nn.Linear(64, 1), nn.Tanh()
    )

    @torch.no_grad()
    def evaluate(observations):
        return network(torch.from_numpy(observations).permute(0, 3, 1, 2)).numpy()

    return evaluate


def run():
    speed, batch_sizes = measure_evaluate(lambda observations: np.zeros(len(observations)))
    row("a constant model", speed, "positions/s")
    row("its mean batch", batch_sizes.mean())
    row("its smallest batch", batch_sizes.min())
    torch = import_peer("torch")
    pyspiel = import_peer("pyspiel")
    if torch and pyspiel:
        function = create_torch_model(torch)
        mcts = import_peer("open_spiel.python.algorithms.mcts")
        peer_speed = measure_open_spiel(pyspiel, mcts, function)
        row(
            "a PyTorch model", measure_evaluate(function)[0], "positions/s", peer_speed, "OpenSpiel"
        )
