"""The L1 linear-programming discriminant of Pranckeviciene, Baumgartner, Somorjai and Bowman.

Minimise ‖w‖₁ + C·Σᵢ loss(1 − yᵢ(w·xᵢ + b)), with the hinge or the absolute loss.

Solvers see it in other units, in which the scale of X does not matter. Each column aⱼ has a root
mean square of one, and its weight vⱼ has a cost of at least one in the norm. With u = y∘λ,

    primal:  minimise  Σⱼ costⱼ·|vⱼ| + Σᵢ max(lowerᵢ·rᵢ, upperᵢ·rᵢ),   r = y − Av − b
    dual:    maximise  yᵀu   over  |aⱼᵀu| ≤ costⱼ,  Σu = 0,  lower ≤ u ≤ upper.

The box [lower, upper] carries C, the class weights, the loss and the fold: it is [0, 0] for a row
that the fold leaves out. A *group* is one fold and one class, and has a *problem* for each C.
"""
