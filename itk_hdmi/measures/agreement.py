import numpy as np, os
from ..neighbors.tiles import nearest_pairs
KIND=os.environ.get('KIND','shared')
K=int(os.environ.get('K',12)); C=float(os.environ.get('C',1))
def sq(a):
    a=(a-a.mean(0)).astype('f4'); n=(a*a).sum(1); return np.maximum(n[:,None]+n-2*a@a.T,0)
def agreement(x,y):
    n=len(x)
    if n<3*K: return 0.
    if KIND=='shared':
        a,b,_=nearest_pairs(np.concatenate([x,y],axis=1,dtype='f4'),x.shape[1],K)
        w=np.arange(1,K+1)**-.5; w/=w.sum(); W=np.zeros((n,n),'f4'); I=np.arange(n)[:,None]; W[I,a]=w
        s=W[I,b]@w*(n-1)
        return float(np.log((C+s)/(C+1)).sum()+n*.15)
