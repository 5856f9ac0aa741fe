"""The parameters and attributes that the kernel machines share, described once."""

from fastml._base import sharing_docs

with_shared_docs = sharing_docs(
    kernel="""
        kernel : {"rbf", "linear", "poly", "laplacian", "sigmoid", "precomputed"}, Kernel or callable, default="rbf"
            A kernel object from `fastml.kernels` runs in the core. Any other callable gets two blocks of samples, and
            returns their matrix.
        degree : int, default=3
            Of the "poly" kernel.
        coef0 : float, default=0.0
            Added inside the "poly" and "sigmoid" kernels.
        """,
    gamma="""
        gamma : {"scale", "auto"} or float, default="scale"
            The factor on a named kernel's distance or product. "scale" is 1 / (n_features * X.var()), counting sample
            weights, and "auto" is 1 / n_features.
        """,
    solver="""
        tol : float, default=1e-3
            The KKT gap to stop at.
        shrinking : bool, default=True
            Whether to set rows aside while they cannot move. It changes the time, and not the answer.
        cache_size : float, optional
            The most memory to use beyond the data and a few vectors, in MB. By default it follows from the problem
            and the free memory.
        max_iter : int, default=-1
            The most steps for each problem. -1 gives up, with a warning, only on a problem that is going nowhere.
        max_time : float, optional
            Seconds after which to keep the model so far, with a warning.
        n_jobs : int, optional
            The most threads to use. By default, all usable cores. The model does not depend on it.
        verbose : bool, default=False
            Whether to show a progress bar.
        """,
    classes="""
        class_weight : dict or "balanced", optional
            A factor on each class's sample weights. "balanced" gives every class the same total.
        probability : bool, default=False
            Whether to fit `predict_proba`, by five-fold cross-validation. The most probable class is always the one
            that `predict` returns.
        decision_function_shape : {"ovr", "ovo"}, default="ovr"
            One decision value for each class, or for each pair of classes.
        break_ties : bool, default=False
            Whether a tie in votes goes to the class with the greater decision values, and not to the first.
        random_state : int or RandomState, optional
            Draws the folds for `probability`. Nothing else is random.
        """,
    linear="""
        C : float, default=1.0
            The price of each unit of loss.
        dual : "auto" or bool, default="auto"
            True takes coordinate descent on the dual, and False takes Newton's method, which needs a squared loss.
            Both lead to the same model, and "auto" takes the one that suits the data.
        tol : float, default=1e-4
            As in scikit-learn.
        fit_intercept, intercept_scaling : bool and float, default=True and 1
            The intercept is the weight of a constant feature of this size, so a larger one is penalised less.
        max_iter, max_time : int and float, default=1000 and None
            The passes, or the seconds, after which to keep the model so far, with a warning.
        random_state : int or RandomState, optional
            Orders the rows in coordinate descent.
        n_jobs : int, optional
            The most threads to use. By default, all usable cores. The model does not depend on it.
        verbose : bool, default=False
            Whether to show a progress bar.
        """,
    search="""
        Cs : sequence of floats, default=(0.1, 1.0, 10.0, 100.0)
        gammas : sequence of floats, optional
            By default 0.1, 0.3, 1 and 3 times the "scale" of all rows. A kernel that has no gamma ignores them.
        cv : int, splitter or list of (train, test) pairs, default=5 folds
            Folds are stratified for a classifier.
        scoring : str, callable, or a list or dict of them, optional
            By default the model's own `score`.
        refit : bool or str, default=True
            Whether to fit the best setting on all rows, which `max_time` does not limit. With several scorers, the
            name of the one that decides.
        """,
    results="""
        cv_results_ : dict of columns
            As `GridSearchCV` has it, with `mean_n_support` and `mean_n_iter`. At `max_time`, the finished settings.
        best_params_, best_score_, best_index_, best_estimator_, n_splits_
            As in `GridSearchCV`.
        n_iter_ : int
            The steps that a fold of the hardest setting took.
        """,
    attributes="""
        support_, support_vectors_, n_support_ : ndarray
            The support vectors' row numbers, the rows themselves, and how many each class has.
        dual_coef_, intercept_, coef_ : ndarray
            As in scikit-learn. They are read-only, but the first two can be replaced by assignment.
        dual_objective_, margin_ : float, or ndarray with one for each pair of classes or target
            The dual's maximum, and the margin's width 2 / |w|.
        kkt_gap_ : float
            The greatest violation of the optimality conditions that is left.
        n_iter_ : int or ndarray
            The steps that each problem took.
        fit_status_ : int
            0 if the solver converged, and 1 if it warned.
        """,
)
