# Usage: Rscript praznik.R FILE ROWS COLUMNS matrix|mrmr|jmi|cmim THREADS
# FILE holds a byte for each level, column by column, and then the classes. Prints the seconds,
# then the first row of the information matrix, or the picks counted from 0: 400 of mRMR,
# or 100 of JMI or CMIM.
arguments <- commandArgs(trailingOnly = TRUE)
shape <- as.integer(arguments[2:3])
threads <- as.integer(arguments[5])
bytes <- readBin(arguments[1], "integer", shape[1] * (shape[2] + 1), size = 1, signed = FALSE)
table <- data.frame(lapply(data.frame(matrix(bytes, shape[1])), factor))
X <- table[seq_len(shape[2])]
y <- table[[shape[2] + 1]]

loadNamespace("praznik") -> praznik
start <- Sys.time()
answer <- switch(arguments[4],
  matrix = praznik$miMatrix(X, zeroDiag = FALSE, threads = threads)[1, ],
  mrmr = praznik$MRMR(X, y, 400, threads = threads)$selection - 1,
  jmi = praznik$JMI(X, y, 100, threads = threads)$selection - 1,
  cmim = praznik$CMIM(X, y, 100, threads = threads)$selection - 1
)
cat(format(c(as.numeric(Sys.time() - start, units = "secs"), answer), digits = 12), sep = "\n")
