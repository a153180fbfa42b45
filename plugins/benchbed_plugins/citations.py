"""The BibTeX entries of the works that the built-in plugins come from."""

BERT4REC = """@inproceedings{sun2019bert4rec,
  author = {Fei Sun and Jun Liu and Jian Wu and Changhua Pei and Xiao Lin and Wenwu Ou and Peng
    Jiang},
  title = {{BERT4Rec}: Sequential Recommendation with Bidirectional Encoder Representations from
    Transformer},
  booktitle = {Proceedings of the 28th ACM International Conference on Information and Knowledge
    Management},
  publisher = {ACM},
  pages = {1441--1450},
  year = {2019},
  doi = {10.1145/3357384.3357895},
}"""

BPR = """@inproceedings{rendle2009bpr,
  author = {Steffen Rendle and Christoph Freudenthaler and Zeno Gantner and Lars Schmidt-Thieme},
  title = {{BPR}: {Bayesian} Personalized Ranking from Implicit Feedback},
  booktitle = {Proceedings of the 25th Conference on Uncertainty in Artificial Intelligence},
  publisher = {AUAI Press},
  pages = {452--461},
  year = {2009},
}"""

CHEBYCF = """@inproceedings{kim2025chebycf,
  author = {Chanwoo Kim and Jinkyu Sung and Yebonn Han and Joonseok Lee},
  title = {Graph Spectral Filtering with {Chebyshev} Interpolation for Recommendation},
  booktitle = {Proceedings of the 48th International ACM SIGIR Conference on Research and
    Development in Information Retrieval},
  publisher = {ACM},
  year = {2025},
  doi = {10.1145/3726302.3729991},
}"""

COS = """@inproceedings{wang2011coupled,
  author = {Can Wang and Longbing Cao and Mingchun Wang and Jinjiu Li and Wei Wei and Yuming Ou},
  title = {Coupled Nominal Similarity in Unsupervised Learning},
  booktitle = {Proceedings of the 20th ACM International Conference on Information and Knowledge
    Management},
  publisher = {ACM},
  pages = {973--978},
  year = {2011},
}"""

DAN = """@inproceedings{park2025dan,
  author = {Seongmin Park and Mincheol Yoon and Hye-young Kim and Jongwuk Lee},
  title = {Why is Normalization Necessary for Linear Recommenders?},
  booktitle = {Proceedings of the 48th International ACM SIGIR Conference on Research and
    Development in Information Retrieval},
  publisher = {ACM},
  pages = {2142--2151},
  year = {2025},
  doi = {10.1145/3726302.3730116},
}"""

DEEPICF = """@article{xue2019deepicf,
  author = {Feng Xue and Xiangnan He and Xiang Wang and Jiandong Xu and Kai Liu and Richang Hong},
  title = {Deep Item-based Collaborative Filtering for Top-{N} Recommendation},
  journal = {ACM Transactions on Information Systems},
  volume = {37},
  number = {3},
  pages = {33:1--33:25},
  year = {2019},
  doi = {10.1145/3314578},
}"""

DIRECTAU = """@inproceedings{wang2022directau,
  author = {Chenyang Wang and Yuanqing Yu and Weizhi Ma and Min Zhang and Chong Chen and Yiqun Liu
    and Shaoping Ma},
  title = {Towards Representation Alignment and Uniformity in Collaborative Filtering},
  booktitle = {Proceedings of the 28th ACM SIGKDD Conference on Knowledge Discovery and Data
    Mining},
  publisher = {ACM},
  pages = {1816--1825},
  year = {2022},
}"""

EASE = """@inproceedings{steck2019ease,
  author = {Harald Steck},
  title = {Embarrassingly Shallow Autoencoders for Sparse Data},
  booktitle = {The World Wide Web Conference},
  publisher = {ACM},
  pages = {3251--3257},
  year = {2019},
  doi = {10.1145/3308558.3313710},
}"""

GFCF = """@inproceedings{shen2021gfcf,
  author = {Yifei Shen and Yongji Wu and Yao Zhang and Caihua Shan and Jun Zhang and Khaled B.
    Letaief and Dongsheng Li},
  title = {How Powerful is Graph Convolution for Recommendation?},
  booktitle = {Proceedings of the 30th ACM International Conference on Information and Knowledge
    Management},
  publisher = {ACM},
  pages = {1619--1629},
  year = {2021},
  doi = {10.1145/3459637.3482264},
}"""

GRU4REC = r"""@inproceedings{hidasi2016gru4rec,
  author = {Bal{\'a}zs Hidasi and Alexandros Karatzoglou and Linas Baltrunas and Domonkos Tikk},
  title = {Session-based Recommendations with Recurrent Neural Networks},
  booktitle = {4th International Conference on Learning Representations},
  year = {2016},
}"""

HETREC = r"""@inproceedings{cantador2011hetrec,
  author = {Iv{\'a}n Cantador and Peter Brusilovsky and Tsvi Kuflik},
  title = {2nd Workshop on Information Heterogeneity and Fusion in Recommender Systems ({HetRec}
    2011)},
  booktitle = {Proceedings of the 5th ACM Conference on Recommender Systems},
  publisher = {ACM},
  year = {2011},
}"""

IALS = """@inproceedings{rendle2022ials,
  author = {Steffen Rendle and Walid Krichene and Li Zhang and Yehuda Koren},
  title = {Revisiting the Performance of {iALS} on Item Recommendation Benchmarks},
  booktitle = {Proceedings of the 16th ACM Conference on Recommender Systems},
  publisher = {ACM},
  pages = {427--435},
  year = {2022},
  doi = {10.1145/3523227.3548486},
}"""

ITEMKNN = """@article{deshpande2004itemknn,
  author = {Mukund Deshpande and George Karypis},
  title = {Item-based Top-{N} Recommendation Algorithms},
  journal = {ACM Transactions on Information Systems},
  volume = {22},
  number = {1},
  pages = {143--177},
  year = {2004},
  doi = {10.1145/963770.963776},
}"""

LIGHTGCN = """@inproceedings{he2020lightgcn,
  author = {Xiangnan He and Kuan Deng and Xiang Wang and Yan Li and Yongdong Zhang and Meng Wang},
  title = {{LightGCN}: Simplifying and Powering Graph Convolution Network for Recommendation},
  booktitle = {Proceedings of the 43rd International ACM SIGIR Conference on Research and
    Development in Information Retrieval},
  publisher = {ACM},
  pages = {639--648},
  year = {2020},
  doi = {10.1145/3397271.3401063},
}"""

MOVIELENS = """@article{harper2015movielens,
  author = {F. Maxwell Harper and Joseph A. Konstan},
  title = {The {MovieLens} Datasets: History and Context},
  journal = {ACM Transactions on Interactive Intelligent Systems},
  volume = {5},
  number = {4},
  pages = {19:1--19:19},
  year = {2015},
  doi = {10.1145/2827872},
}"""

MULTVAE = """@inproceedings{liang2018multvae,
  author = {Dawen Liang and Rahul G. Krishnan and Matthew D. Hoffman and Tony Jebara},
  title = {Variational Autoencoders for Collaborative Filtering},
  booktitle = {Proceedings of the 2018 World Wide Web Conference},
  pages = {689--698},
  year = {2018},
  doi = {10.1145/3178876.3186150},
}"""

NCF = """@inproceedings{he2017ncf,
  author = {Xiangnan He and Lizi Liao and Hanwang Zhang and Liqiang Nie and Xia Hu and Tat-Seng
    Chua},
  title = {Neural Collaborative Filtering},
  booktitle = {Proceedings of the 26th International Conference on World Wide Web},
  pages = {173--182},
  year = {2017},
  doi = {10.1145/3038912.3052569},
}"""

NGCF = """@inproceedings{wang2019ngcf,
  author = {Xiang Wang and Xiangnan He and Meng Wang and Fuli Feng and Tat-Seng Chua},
  title = {Neural Graph Collaborative Filtering},
  booktitle = {Proceedings of the 42nd International ACM SIGIR Conference on Research and
    Development in Information Retrieval},
  publisher = {ACM},
  pages = {165--174},
  year = {2019},
  doi = {10.1145/3331184.3331267},
}"""

PURESVD = """@inproceedings{cremonesi2010puresvd,
  author = {Paolo Cremonesi and Yehuda Koren and Roberto Turrin},
  title = {Performance of Recommender Algorithms on Top-{N} Recommendation Tasks},
  booktitle = {Proceedings of the 4th ACM Conference on Recommender Systems},
  publisher = {ACM},
  pages = {39--46},
  year = {2010},
}"""

RP3BETA = """@article{paudel2016rp3beta,
  author = {Bibek Paudel and Fabian Christoffel and Chris Newell and Abraham Bernstein},
  title = {Updatable, Accurate, Diverse, and Scalable Recommendations for Interactive
    Applications},
  journal = {ACM Transactions on Interactive Intelligent Systems},
  volume = {7},
  number = {1},
  pages = {1:1--1:34},
  year = {2016},
  doi = {10.1145/2955101},
}"""

S3REC = """@inproceedings{zhou2020s3rec,
  author = {Kun Zhou and Hui Wang and Wayne Xin Zhao and Yutao Zhu and Sirui Wang and Fuzheng
    Zhang and Zhongyuan Wang and Ji-Rong Wen},
  title = {{S3-Rec}: Self-Supervised Learning for Sequential Recommendation with Mutual
    Information Maximization},
  booktitle = {Proceedings of the 29th ACM International Conference on Information and Knowledge
    Management},
  publisher = {ACM},
  pages = {1893--1902},
  year = {2020},
  doi = {10.1145/3340531.3411954},
}"""

SASREC = """@inproceedings{kang2018sasrec,
  author = {Wang-Cheng Kang and Julian McAuley},
  title = {Self-Attentive Sequential Recommendation},
  booktitle = {2018 IEEE International Conference on Data Mining},
  publisher = {IEEE},
  pages = {197--206},
  year = {2018},
  doi = {10.1109/ICDM.2018.00035},
}"""

SIMGCL = """@inproceedings{yu2022simgcl,
  author = {Junliang Yu and Hongzhi Yin and Xin Xia and Tong Chen and Lizhen Cui and Quoc Viet
    Hung Nguyen},
  title = {Are Graph Augmentations Necessary? {Simple} Graph Contrastive Learning for
    Recommendation},
  booktitle = {Proceedings of the 45th International ACM SIGIR Conference on Research and
    Development in Information Retrieval},
  publisher = {ACM},
  pages = {1294--1303},
  year = {2022},
}"""

SLIM = """@inproceedings{ning2011slim,
  author = {Xia Ning and George Karypis},
  title = {{SLIM}: Sparse Linear Methods for Top-{N} Recommender Systems},
  booktitle = {2011 IEEE 11th International Conference on Data Mining},
  publisher = {IEEE},
  pages = {497--506},
  year = {2011},
}"""

UCC_OCCF = """@article{zhang2022uccoccf,
  author = {Quangui Zhang and Jiayan Hu and Li Wang},
  title = {One Class Collaborative Filtering Recommendation Algorithm Coupled with User Common
    Characteristics},
  journal = {Journal of Frontiers of Computer Science and Technology},
  volume = {16},
  number = {3},
  pages = {637--648},
  year = {2022},
  doi = {10.3778/j.issn.1673-9418.2009011},
}"""

USERKNN = """@inproceedings{resnick1994grouplens,
  author = {Paul Resnick and Neophytos Iacovou and Mitesh Suchak and Peter Bergstrom and John
    Riedl},
  title = {{GroupLens}: An Open Architecture for Collaborative Filtering of Netnews},
  booktitle = {Proceedings of the 1994 ACM Conference on Computer Supported Cooperative Work},
  publisher = {ACM},
  pages = {175--186},
  year = {1994},
  doi = {10.1145/192844.192905},
}"""

WIDE_AND_DEEP = r"""@inproceedings{cheng2016widedeep,
  author = {Heng-Tze Cheng and Levent Koc and Jeremiah Harmsen and Tal Shaked and Tushar Chandra
    and Hrishi Aradhye and Glen Anderson and Greg Corrado and Wei Chai and Mustafa Ispir and Rohan
    Anil and Zakaria Haque and Lichan Hong and Vihan Jain and Xiaobing Liu and Hemal Shah},
  title = {Wide \& Deep Learning for Recommender Systems},
  booktitle = {Proceedings of the 1st Workshop on Deep Learning for Recommender Systems},
  publisher = {ACM},
  pages = {7--10},
  year = {2016},
  doi = {10.1145/2988450.2988454},
}"""

XSIMGCL = """@article{yu2023xsimgcl,
  author = {Junliang Yu and Xin Xia and Tong Chen and Lizhen Cui and Nguyen Quoc Viet Hung and
    Hongzhi Yin},
  title = {{XSimGCL}: Towards Extremely Simple Graph Contrastive Learning for Recommendation},
  journal = {IEEE Transactions on Knowledge and Data Engineering},
  year = {2023},
}"""
