// Matrices and linear algebra.
// A matrix is a vector of equally long rows, and `m[i][j]` is a cell. Results are `f64`, and dimensions
// carry through. A problem that has no single answer, or does not converge, gives `na` in every cell.
// [Numerics](numerics.md) has the methods, and what each does with an `na`.

/// The matrix with these rows. Rows of different lengths are `ErrShape`.
///
/// > kindOf(mat([[1.0, 2.0, 3.0], [4.0, 5.0, 6.0]]))
/// "Mat(num, 2, 3)"
// Built in: mat(rows)

/// The named columns of a table, or all of them, as a matrix with as many rows as its capacity.
/// The live rows come first, and any others are `na`, so after `where` give the exact count to `compact`. The
/// columns need one dimension.
///
/// > table({ a: [1, 2], b: [3, 4] }).toMat(a, b)
/// [[1,3],[2,4]]
// Built in: toMat(t, …)

/// The `n` by `n` matrix with ones on its diagonal.
///
/// > linalg.identity(2)
/// [[1.0,0.0],[0.0,1.0]]
def identity(n) =
  let places = range(_count(n, "the size of `linalg.identity`")) in
  map(places, (i) -> map(places, (j) -> if i == j then 1.0 else 0.0))

/// The matrix whose rows are the columns of `m`.
///
/// > linalg.transpose([[1, 2, 3], [4, 5, 6]])
/// [[1,4],[2,5],[3,6]]
// Built in: linalg.transpose(m)

/// The sum of a square matrix's diagonal.
///
/// > linalg.trace([[1, 2], [3, 4]])
/// 5
// Built in: linalg.trace(m)

/// The matrix product. A vector counts as a row on the left, and as a column on the right.
///
/// > linalg.matmul([[1, 2], [3, 4]], [10, 1])
/// [12.0,34.0]
// Built in: linalg.matmul(a, b)

/// The `x` for which `a x = b`, in the kind of `b` over that of `a`. `b` is a vector or a matrix.
///
/// > linalg.solve([[2, 0], [1, 4]], [2, 9])
/// [1.0,2.0]
// Built in: linalg.solve(a, b)

/// The `x` that brings `a x` closest to `b`, by least squares.
/// It is `na` unless `a` has full rank. A wide `a` gives the shortest `x`. For a table's columns, use `ols`.
///
/// > linalg.lstsq([[1, 0], [1, 1], [1, 2]], [1, 3, 5]).round(9)
/// [1.0,2.0]
// Built in: linalg.lstsq(a, b)

/// The inverse of a square matrix. To apply it to something, `solve` is faster and more exact.
///
/// > linalg.inv([[2, 1], [0, 4]])
/// [[0.5,-0.125],[0.0,0.25]]
// Built in: linalg.inv(m)

/// The determinant of a square matrix.
///
/// > linalg.det([[2, 1], [1, 3]])
/// 5.0
// Built in: linalg.det(m)

/// A square matrix as the product of `{ p, l, u }`: a permutation, a lower triangle with a unit diagonal,
/// and an upper triangle.
///
/// > linalg.lu([[1, 3], [2, 4]]).u
/// [[2.0,4.0],[0.0,1.0]]
// Built in: linalg.lu(m)

/// A matrix as the product of `{ q, r }`: orthonormal columns, and an upper triangle.
///
/// > linalg.qr([[3, 5], [4, 0]]).r.round(9)
/// [[5.0,3.0],[0.0,4.0]]
// Built in: linalg.qr(m)

/// The lower triangle whose product with its own transpose is `m`, which must be symmetric and positive definite.
///
/// > linalg.cholesky([[4, 2], [2, 10]])
/// [[2.0,0.0],[1.0,3.0]]
// Built in: linalg.cholesky(m)

/// The eigenvalues of a symmetric matrix, ascending, and an eigenvector in each column, as `{ values, vectors }`.
/// Any other matrix gives `na`.
///
/// > linalg.eigh([[2, 1], [1, 2]]).values.round(9)
/// [1.0,3.0]
// Built in: linalg.eigh(m)

/// The singular value decomposition `{ u, s, vt }`, with `s` descending and as long as the shorter side.
///
/// > linalg.svd([[0, 2], [3, 0]]).s
/// [3.0,2.0]
// Built in: linalg.svd(m)

/// The matrix of `cov` for each pair of a table's columns, which need one dimension.
///
/// > linalg.covMatrix(table({ a: [1, 2, 3], b: [6, 4, 2] }))
/// [[1.0,-2.0],[-2.0,4.0]]
// Built in: linalg.covMatrix(t, ddof: 1)

/// The matrix of `corr` for each pair of a table's columns.
///
/// > linalg.corrMatrix(table({ a: [1, 2, 3], b: [6, 4, 2] }))
/// [[1.0,-1.0],[-1.0,1.0]]
// Built in: linalg.corrMatrix(t)
