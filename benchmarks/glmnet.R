# Usage: Rscript glmnet.R FOLDER FAMILY ALPHA grouped|ungrouped FEW
# FOLDER holds doubles, column by column: X, X_test, y (for Cox, times and then events) and each
# training row's fold. Prints the seconds of cv.glmnet. Then, at lambda.min and again at the best
# lambda with at most FEW features, a line of the number of features and the predictions, row by row.
arguments <- commandArgs(trailingOnly = TRUE)
family <- arguments[2]
read <- function(name) {
  file <- file.path(arguments[1], name)
  readBin(file, "double", file.size(file) / 8)
}
folds <- read("folds")
X <- matrix(read("X"), nrow = length(folds))
X_test <- matrix(read("X_test"), ncol = ncol(X))
y <- read("y")
y <- switch(family,
  gaussian = y,
  cox = survival::Surv(head(y, nrow(X)), tail(y, nrow(X))),
  factor(y)
)

suppressPackageStartupMessages(library(glmnet))
search <- function() {
  alpha <- as.numeric(arguments[3])
  if (family != "cox") {
    return(cv.glmnet(X, y,
      family = family, alpha = alpha, foldid = folds, type.multinomial = arguments[4]
    ))
  }
  # The first half of the default path for wide data. The rest is slow, and often fails to converge.
  cv.glmnet(X, y,
    family = "cox", alpha = alpha, foldid = folds, cox.ties = "breslow",
    nlambda = 50, lambda.min.ratio = 0.01^(49 / 99)
  )
}
# It warns of every class under 8 samples, in every fold. Other warnings are shown.
globalCallingHandlers(warning = function(w) {
  if (grepl("fewer than 8", conditionMessage(w))) invokeRestart("muffleWarning")
})
invisible(cv.glmnet(X[, 1:2] + seq_along(folds), folds, foldid = folds)) # loads code, untimed
start <- Sys.time()
fit <- search()
cat(as.numeric(Sys.time() - start, units = "secs"), "\n")
if (family == "cox" && fit$lambda.min == min(fit$lambda)) warning("lambda.min ends the path")

# A feature counts once if any class uses it. fit$nzero is the median over the classes.
weights <- fit$glmnet.fit$beta
if (is.list(weights)) weights <- Reduce(`+`, lapply(weights, abs))
n_features <- colSums(weights != 0)[match(fit$lambda, fit$glmnet.fit$lambda)]

for (most in c(Inf, as.numeric(arguments[5]))) {
  best <- which.min(ifelse(n_features <= most, fit$cvm, Inf))
  type <- if (family == "cox") "link" else "response"
  predicted <- matrix(predict(fit, X_test, s = fit$lambda[best], type = type), nrow(X_test))
  if (family == "binomial") predicted <- cbind(1 - predicted, predicted)
  cat(n_features[best], sprintf("%.17g", t(predicted)), "\n")
}
