"""The parameters and attributes that the networks share, described once."""

from fastml._base import sharing_docs

with_shared_docs = sharing_docs(
    perceptron="""
        hidden_layer_sizes : int or sequence of int, default=(100,)
            The units in each hidden layer.
        activation : {"relu", "logistic", "tanh", "identity"}, default="relu"
            Of the hidden layers.
        dropout : float, default=0.0
            The share of each hidden layer's units that a row loses, at random, in training.
        """,
    perceptron_attributes="""
        coefs_, intercepts_ : list of ndarray
            Each layer's weights and biases. The arrays are read-only, but a list or an item can be replaced.
        n_layers_ : int
            Counting the input and the output.
        search_curve_ : list of float
            With "annealing" or "genetic", half the least mean squared error after each round.
        """,
    escapes="""
        n_init : int, default=1
            It trains from so many starts, and keeps the least loss, or with `early_stopping` the best score.
        pretraining : {"supervised", "autoencoder"}, optional
            Before the whole network is trained, each hidden layer in turn learns to predict y, or its own input.
        pretraining_iter : int, default=20
            Epochs of Adam for each of those layers.
        fine_tune : {"adam", "adamw", "sgd", "lbfgs"}, optional
            A perceptron's `solver` may also be "annealing" or "genetic". Those search for the least squared error, with
            no gradient and no penalty, until half its mean is under `tol`. This solver then goes on from the result.
        generations : int, optional
            The most generations, or temperatures. By default, `max_iter`.
        population_size : int, default=50
        selection : {"tournament", "roulette", "rank"}, default="tournament"
            A parent is the best of three, or is drawn by its fitness, which is the inverse of its summed squared error,
            or by its rank. The best network always survives.
        crossover_rate : float, default=0.7
            The share of children that take each gene, which is a neuron's incoming weights, from either of two parents.
        mutation_rate, mutation_scale : float, default=0.2 and 1.0
            The chance that a gene moves, and about how far at most. Annealing moves one gene at a time.
        temperature : float, default=0.01
            Annealing at first often accepts a move that raises the error by this share. It cools to a thousandth.
        """,
    sequences="""
        X is (n_samples, steps, features), or a list of arrays of shape (steps, features) whose lengths may differ. One
        feature needs no last axis. It computes in float32 if that holds X's dtype, and otherwise in float64.
        """,
    recurrent="""
        layers : list of Elman, LSTM, Dense and Dropout, optional
            The hidden layers; by default `[LSTM(32)]`. The output layer is implied.
        per_step : bool or "auto", default="auto"
            Whether y has a target for each step. "auto" says so if its second axis has the sequences' lengths. A
            sequence's loss is then the mean of its steps'.
        dropout : float, default=0.0
            Adds `Dropout` after each layer.
        """,
    recurrent_attributes="""
        coefs_, intercepts_ : list of ndarray
            A recurrent layer's matrix has the inputs' rows and then its own units'. An LSTM's columns are the input,
            forget, candidate and output gates, as in PyTorch.
        input_units_ : ndarray of shape (2, features) or None
            The means and deviations by which it standardises X, if that had a value beyond 20 or a range under 0.1.
        layers_, per_step_
        """,
    images="""
        X is (n_samples, height, width, channels) or (n_samples, height, width). With 1-D layers it is
        (n_samples, length, channels) or (n_samples, length). uint8 is scaled to 0..1. It computes in float32 if that
        holds X's dtype, and otherwise in float64.
        """,
    convolutional="""
        layers : list of layers, optional
            The hidden layers, such as `[Conv2D(32, 3), MaxPool2D(2), Dense(128)]`. Flattening and the output layer are
            implied. By default, they follow from the images' size.
        input_shape : tuple of int, optional
            One sample's shape, for an X of flat rows. Without it, a flat row is a signal with one channel.
        random_shift : int, default=0
            In training, each image moves at random by up to so many pixels along each axis. Zeros fill the gap.
        random_flip : bool, "horizontal", "vertical" or "both", default=False
            In training, each image is mirrored half of the time. True is "horizontal".
        dropout : float, default=0.0
            Adds `Dropout` after each `Dense` layer, or before the output if there is none.
        """,
    convolutional_attributes="""
        layers_ : tuple of layers
            The hidden layers in use.
        input_shape_ : tuple of int
            (height, width, channels) or (length, channels).
        coefs_, intercepts_ : list of ndarray
            The weights or scales, and the biases, of each layer that has them, ending with the output layer's. The
            arrays are read-only, but a list or an item can be replaced.
        running_means_, running_variances_ : list of ndarray
            Of each `BatchNorm`.
        """,
    classes="""
        loss : {"log_loss", "squared_error"}, default="log_loss"
            "squared_error" is the textbook's: a logistic unit for each class, and half the sum of their squared errors.
        class_weight : dict or "balanced", optional
            A factor on each class's sample weights. "balanced" gives every class the same total.
        """,
    regression="""
        loss : {"squared_error", "poisson"}, default="squared_error"
            "poisson" is for counts and rates. Its predictions are positive.
        """,
    training="""
        solver : {"adam", "adamw", "sgd", "lbfgs"}, default="adam"
            "lbfgs" takes all the rows at once, and suits small sets. It has no use for batches, learning rates or
            early stopping.
        alpha : float, default=0.0001
            A batch's loss gains alpha / 2 times the weights' sum of squares, over its number of rows.
        weight_decay : float, default=0.01
            With "adamw", each step also shrinks the weights by this share of the learning rate.
        penalize_biases : bool, default=False
            Whether `alpha` and `weight_decay` apply to the biases too.
        batch_size : int, "auto" or "full", default="auto"
            The rows in a step. "auto" is 200 for a perceptron, and 32 for other networks. 1 is standard
            back-propagation, and "full" is accumulated.
        learning_rate_init : float
            The learning rate at the start of the schedule. By default 0.001, or for a recurrent network 0.003.
        learning_rate : {"constant", "cosine", "invscaling", "adaptive"}, default="constant"
            "cosine" falls to zero, step by step, over each `cosine_period`. The last two are for "sgd" alone:
            "invscaling" divides the rate by (rows seen + 1) ** `power_t`, and "adaptive" divides it by 5 where training
            would stop, until it is under 1e-6.
        cosine_period : int, optional
            In epochs, counted across calls. By default, `max_iter`.
        power_t : float, default=0.5
            The exponent of "invscaling".
        momentum : float, default=0.9
            Of "sgd".
        nesterovs_momentum : bool, default=True
            Whether that momentum is Nesterov's.
        beta_1, beta_2, epsilon : float, default=0.9, 0.999, 1e-8
            Adam's rates of decay for its two moments, and the term that it adds to the second's root.
        max_grad_norm : float, optional
            A batch's gradient is scaled down to this norm if it is longer. A recurrent network's default is "auto",
            which is 1 unless the solver is "lbfgs".
        shuffle : bool, default=True
            Whether each epoch takes the rows in a new order.
        max_iter : int
            The most epochs, or iterations of "lbfgs", in one call. By default, 200 for a perceptron, 30 for a
            convolutional network and 100 for a recurrent one.
        tol, n_iter_no_change : float and int, default=1e-4 and 10
            Training stops after more than `n_iter_no_change` epochs in a row that improve on the best loss by less than
            `tol`. "lbfgs" stops when no entry of its gradient exceeds `tol`.
        early_stopping : bool, default=False
            Whether to stop by the validation score instead, and keep the weights that had the best.
        validation_fraction : float, default=0.1
            The share of rows that early stopping holds out, unless `fit` is given `X_val`.
        max_fun : int, default=15000
            The most evaluations of the loss by "lbfgs".
        warm_start : bool, default=False
            Whether `fit` resumes, with the optimiser's state and the schedule's.
        random_state : int or RandomState, optional
            Decides the first weights, the order of the rows, their dropout, shifts and flips, and the rows held out.
        max_time : float, optional
            Seconds after which to finish the step in hand, and keep the model so far, with a warning.
        n_jobs : int, optional
            The most threads to use. By default, all usable cores. The model does not depend on it.
        verbose : bool, default=False
            Whether to show a progress bar.
        """,
    attributes="""
        n_outputs_, out_activation_ : int and str
            The output units, and their activation.
        loss_curve_, loss_, best_loss_ : list of float, float and float
            The mean loss of each epoch's batches, with the penalty; the last of them; and the least.
        validation_scores_, best_validation_score_ : list of float and float, or None
            The accuracy or R^2 on the validation rows after each epoch, and the best.
        n_iter_, t_ : int
            The epochs of the last call, and the rows seen in all calls.
        """,
)
