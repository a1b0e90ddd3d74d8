export interface Move {
  /** Where the same thing is found on the other side of the change. */
  name: string;
  /** "numpy 2.0 renamed numpy.core to numpy._core" */
  change: string;
  /** Whether the name is missing from the library's newer releases or from its older ones. */
  failsIn: 'newer' | 'older';
}

type Row = [pattern: RegExp, replacement: string, change: string, failsIn: Move['failsIn']];

const MOVES: Row[] = [
  [/^numpy\._core\./, 'numpy.core.', 'numpy 2.0 renamed numpy.core to numpy._core', 'older'],
  [
    /^numpy\.core\._internal\._reconstruct$/,
    'numpy.core.multiarray._reconstruct',
    'numpy moved _reconstruct to multiarray',
    'newer',
  ],
  [/^pathlib\._local\./, 'pathlib.', 'Python 3.13 alone keeps the path classes in pathlib._local', 'older'],
  [/^sklearn\.externals\.joblib\./, 'joblib.', 'scikit-learn 0.23 dropped its copy of joblib', 'newer'],
  [
    /^pandas\.(core\.)?indexes\.numeric\.\w+Index$/,
    'pandas.Index',
    'pandas 2.0 merged its numeric indexes into Index',
    'newer',
  ],
  [
    /^pandas\.indexes\./,
    'pandas.core.indexes.',
    'pandas 0.20 moved pandas.indexes to pandas.core.indexes',
    'newer',
  ],
  [
    /^sklearn\.(preprocessing\.(?:data|label)|linear_model\.(?:base|logistic|ridge|coordinate_descent|stochastic_gradient)|ensemble\.(?:forest|bagging|weight_boosting|iforest)|svm\.classes|decomposition\.(?:pca|truncated_svd)|neighbors\.(?:classification|regression|unsupervised)|neural_network\.multilayer_perceptron)\./,
    '',
    'scikit-learn 0.24 removed the public names of its inner modules',
    'newer',
  ],
  [
    /^sklearn\.tree\.tree\./,
    'sklearn.tree.',
    'scikit-learn 0.24 removed the public names of its inner modules',
    'newer',
  ],
  [
    /^transformers\.(modeling|configuration|tokenization)_(bert|roberta|gpt2|distilbert|albert|xlnet|t5|bart|electra)\./,
    'transformers.models.$2.$1_$2.',
    'transformers 4.0 moved each model into transformers.models',
    'newer',
  ],
  [
    /^transformers\.deepspeed\./,
    'transformers.integrations.deepspeed.',
    'transformers moved deepspeed into its integrations',
    'newer',
  ],
];

/** For a name that only some versions of its library have. */
export function movedTo(dotted: string): Move | undefined {
  const [pattern, replacement, change, failsIn] = MOVES.find(([known]) => known.test(dotted)) ?? [];
  if (!pattern || !change || !failsIn) return undefined;
  // With no replacement, the package above the module has the name.
  return {
    name: replacement ? dotted.replace(pattern, replacement) : dotted.replace(/\.\w+(\.\w+)$/, '$1'),
    change,
    failsIn,
  };
}
